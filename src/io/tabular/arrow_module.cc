// Opens Parquet and Arrow IPC files with Arrow C++. It is a module, so that nothing else needs that library.
#include <arrow/api.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/api.h>
#include <arrow/ipc/api.h>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>

#include "arrow_abi.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <functional>
#include <sys/mman.h>
#include <sys/resource.h>

namespace
{

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Reader = std::shared_ptr<arrow::RecordBatchReader>;

// Enough that each column is worth a task, and few enough to stay in the caches until they are encoded.
constexpr int64_t cells_in_batch = 4 << 20, most_rows_in_batch = 1 << 17, least_rows_in_batch = 256;

// Under `ulimit -v` or `-d` any allocation may fail. That would end the process in one of Arrow's own
// threads, or in the default pool while a batch is exported. So that pool serves nothing else, and is tried
// first.
bool has_memory_limit()
{
    rlimit limit{};
    return (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) ||
           (getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY);
}

// Arrow makes small allocations where nothing may throw, so it is called only with memory to spare.
bool has_spare_memory()
{
    constexpr size_t bytes = 96 << 20; // Workers that are starting take some.
    void *spare = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return spare != MAP_FAILED && munmap(spare, bytes) == 0;
}

// Returns 0, ENOMEM or EIO, and puts the cause in `failure`. No exception may travel through C.
template <typename Work> int guarded(cd_arrow_failure &failure, Work work)
{
    const auto fail = [&](const char *cause, bool lacks_memory) {
        // Arrow hands on some exceptions as text, which is cut short if there is no memory for that either.
        lacks_memory |= errno == ENOMEM;
        (void)std::snprintf(failure.cause, sizeof failure.cause, "%s", cause);
        return lacks_memory || std::strstr(cause, "bad_alloc") ? ENOMEM : EIO;
    };
    if (has_memory_limit() && !has_spare_memory())
        return fail("too little is left under the process's limit", true);
    errno = 0;
    try {
        const arrow::Status status = work();
        return status.ok() ? 0 : fail(status.message().c_str(), status.IsOutOfMemory());
    } catch (const parquet::ParquetStatusException &thrown) {
        return fail(thrown.what(), thrown.status().IsOutOfMemory());
    } catch (const std::exception &thrown) {
        return fail(thrown.what(), false);
    }
}

arrow::MemoryPool *memory_pool()
{
    return has_memory_limit() ? arrow::system_memory_pool() : arrow::default_memory_pool();
}

arrow::Status check_room_to_export(const arrow::Schema &schema)
{
    const int64_t bytes = (1 << 20) + int64_t{1024} * schema.num_fields();
    return has_memory_limit() ? arrow::AllocateBuffer(bytes).status() : arrow::Status::OK();
}

// What an ArrowArrayStream holds.
struct Batches {
    std::shared_ptr<arrow::Schema> schema;
    bool validates; // IPC hands on the file's own offsets, which may point anywhere
    std::function<arrow::Result<Batch>()> next;
    cd_arrow_failure failure{};
};

Batches &batches_of(ArrowArrayStream *stream)
{
    return *static_cast<Batches *>(stream->private_data);
}

int get_schema(ArrowArrayStream *stream, ArrowSchema *schema)
{
    Batches &own = batches_of(stream);
    return guarded(own.failure, [&]() -> arrow::Status {
        ARROW_RETURN_NOT_OK(check_room_to_export(*own.schema));
        return arrow::ExportSchema(*own.schema, schema);
    });
}

int get_next(ArrowArrayStream *stream, ArrowArray *array)
{
    Batches &own = batches_of(stream);
    *array = {};
    return guarded(own.failure, [&]() -> arrow::Status {
        ARROW_ASSIGN_OR_RAISE(const Batch batch, own.next());
        if (!batch)
            return arrow::Status::OK();
        ARROW_RETURN_NOT_OK(own.validates ? batch->ValidateFull() : batch->Validate());
        ARROW_RETURN_NOT_OK(check_room_to_export(*own.schema));
        return arrow::ExportRecordBatch(*batch, array);
    });
}

const char *get_last_error(ArrowArrayStream *stream)
{
    return batches_of(stream).failure.cause;
}

void release(ArrowArrayStream *stream)
{
    delete &batches_of(stream);
    stream->release = nullptr;
}

arrow::ipc::IpcReadOptions ipc_options(const cd_arrow_request &request)
{
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.memory_pool = memory_pool();
    options.use_threads = request.threads > 1;
    return options;
}

class Pipe : public arrow::io::InputStream
{
  public:
    explicit Pipe(const cd_arrow_request &request) : read_(request.read), context_(request.context)
    {
    }

    arrow::Status Close() override
    {
        return arrow::Status::OK();
    }

    bool closed() const override
    {
        return false;
    }

    arrow::Result<int64_t> Tell() const override
    {
        return position_;
    }

    arrow::Result<int64_t> Read(int64_t size, void *bytes) override
    {
        const int64_t got = read_(context_, bytes, size);
        if (got < 0)
            return arrow::Status::IOError("reading failed");
        position_ += got;
        return got;
    }

    arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override
    {
        ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(size, memory_pool()));
        ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(size, buffer->mutable_data()));
        ARROW_RETURN_NOT_OK(buffer->Resize(got));
        return std::shared_ptr<arrow::Buffer>(std::move(buffer));
    }

  private:
    int64_t (*read_)(void *, void *, int64_t);
    void *context_;
    int64_t position_ = 0;
};

void add_leaves(const parquet::arrow::SchemaField &field, std::vector<int> &leaves)
{
    if (field.is_leaf())
        leaves.push_back(field.column_index);
    for (const auto &child : field.children)
        add_leaves(child, leaves);
}

// Whether a column of strings is best left as codes into its dictionaries. Arrow would hash any value that
// has no code, and copies the dictionary for each batch. It also takes the entries to be distinct, which the
// format does not promise, but these writers do.
bool keeps_codes(const parquet::FileMetaData &metadata, int column)
{
    const auto &writer = metadata.created_by();
    if (!writer.starts_with("parquet-cpp") && !writer.starts_with("parquet-mr"))
        return false;
    const int64_t most_bytes = 8 * std::min(cells_in_batch / metadata.num_columns(), most_rows_in_batch);
    const auto *leaf = metadata.schema()->Column(column);
    if (leaf->physical_type() != parquet::Type::BYTE_ARRAY || !leaf->logical_type()->is_string() ||
        !metadata.schema()->GetColumnRoot(column)->is_primitive() || leaf->max_repetition_level() > 0)
        return false;
    const auto has_codes = [](const parquet::PageEncodingStats &pages) {
        return pages.page_type == parquet::PageType::DICTIONARY_PAGE ||
               pages.encoding == parquet::Encoding::RLE_DICTIONARY ||
               pages.encoding == parquet::Encoding::PLAIN_DICTIONARY;
    };
    for (int group = 0; group < metadata.num_row_groups(); group++) {
        const auto facts = metadata.RowGroup(group);
        const auto chunk = facts->ColumnChunk(column);
        if (!chunk->has_dictionary_page() ||
            chunk->data_page_offset() - chunk->dictionary_page_offset() > most_bytes ||
            chunk->encoding_stats().empty() || !std::ranges::all_of(chunk->encoding_stats(), has_codes))
            return false;
    }
    return true;
}

arrow::Result<Batches> open_parquet(cd_arrow_request &request, std::shared_ptr<arrow::io::ReadableFile> file)
{
    parquet::ReaderProperties properties(memory_pool());
    properties.set_page_checksum_verification(true);
    properties.enable_buffered_stream();
    properties.set_buffer_size(256 << 10);
    parquet::ArrowReaderProperties arrow_properties(request.threads > 1);
    arrow_properties.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(std::move(file), properties));
    const auto metadata = builder.raw_reader()->metadata();
    for (int column = 0; request.wanted && column < metadata->num_columns(); column++)
        arrow_properties.set_read_dictionary(column, keeps_codes(*metadata, column));
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<parquet::arrow::FileReader> owner,
                          builder.memory_pool(memory_pool())->properties(arrow_properties)->Build());

    std::vector<int> groups, leaves;
    const auto &fields = owner->manifest().schema_fields;
    if (request.wanted && fields.size() != request.columns)
        return arrow::Status::Invalid("its columns changed while it was being read");
    for (size_t i = 0; i < fields.size(); i++)
        if (!request.wanted || request.wanted[i])
            add_leaves(fields[i], leaves);
    int64_t cells = 0, rows = 0;
    const int64_t count = metadata->num_row_groups();
    for (int group = 0; group < count * (request.share + 1) / request.shares; group++) {
        const auto facts = metadata->RowGroup(group);
        if (group < count * request.share / request.shares) {
            request.first_row += facts->num_rows();
            continue;
        }
        groups.push_back(group);
        for (size_t i = 0; i < leaves.size() && rows == 0; i++) {
            const auto chunk = facts->ColumnChunk(leaves[i]);
            cells += std::max(chunk->num_values(), chunk->total_uncompressed_size() / 16);
        }
        rows += facts->num_rows();
    }
    const int64_t first_rows = groups.empty() ? 1 : metadata->RowGroup(groups[0])->num_rows();
    const int64_t width = std::max<int64_t>(cells / std::max<int64_t>(first_rows, 1), 1);
    owner->set_batch_size(std::clamp(cells_in_batch / width, least_rows_in_batch, most_rows_in_batch));

    ARROW_ASSIGN_OR_RAISE(Reader reader, owner->GetRecordBatchReader(groups, leaves));
    // The pair destroys the reader before the file that it reads.
    auto both = std::make_shared<std::pair<decltype(owner), Reader>>(owner, reader);
    return Batches{reader->schema(), false, [both, rows]() mutable -> arrow::Result<Batch> {
                       ARROW_ASSIGN_OR_RAISE(Batch batch, both->second->Next());
                       rows -= batch ? batch->num_rows() : 0;
                       if (!batch && rows != 0)
                           return arrow::Status::Invalid("it does not have as many rows as its footer says");
                       return batch;
                   }};
}

arrow::Result<Batches> open_stream(const cd_arrow_request &request,
                                   std::shared_ptr<arrow::io::InputStream> input)
{
    ARROW_ASSIGN_OR_RAISE(Reader reader,
                          arrow::ipc::RecordBatchStreamReader::Open(std::move(input), ipc_options(request)));
    return Batches{reader->schema(), true, [reader] { return reader->Next(); }};
}

arrow::Result<Batches> open_any(cd_arrow_request &request)
{
    if (has_memory_limit())
        request.threads = 1;
    if (request.threads > 1)
        ARROW_RETURN_NOT_OK(arrow::SetCpuThreadPoolCapacity(request.threads));
    if (request.fd < 0)
        return open_stream(request, std::make_shared<Pipe>(request));
    ARROW_ASSIGN_OR_RAISE(
        auto file, arrow::io::ReadableFile::Open(fcntl(request.fd, F_DUPFD_CLOEXEC, 0), memory_pool()));
    if (request.format == CD_PARQUET)
        return open_parquet(request, file);
    if (request.format == CD_ARROW_STREAM) {
        ARROW_RETURN_NOT_OK(file->Seek(0));
        return open_stream(request, file);
    }
    ARROW_ASSIGN_OR_RAISE(auto reader, arrow::ipc::RecordBatchFileReader::Open(file, ipc_options(request)));
    return Batches{reader->schema(), true, [reader, next = 0]() mutable -> arrow::Result<Batch> {
                       return next < reader->num_record_batches() ? reader->ReadRecordBatch(next++) : Batch();
                   }};
}

} // namespace

extern "C" int cd_arrow_open(cd_arrow_request *request, struct ArrowArrayStream *stream)
{
    return guarded(request->failure, [&]() -> arrow::Status {
        ARROW_ASSIGN_OR_RAISE(Batches batches, open_any(*request));
        *stream = {get_schema, get_next, get_last_error, release, new Batches(std::move(batches))};
        return arrow::Status::OK();
    });
}
