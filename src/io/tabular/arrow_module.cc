// Opens Parquet and Arrow IPC files with Arrow C++. It is a module, so that nothing else needs that library.
#include <arrow/api.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/api.h>
#include <arrow/ipc/api.h>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include "arrow_abi.h"

#include <algorithm>
#include <cstdio>
#include <fcntl.h>
#include <functional>

namespace
{

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Reader = std::shared_ptr<arrow::RecordBatchReader>;

// Enough that each column is worth a task, and few enough to stay in the caches until they are encoded.
constexpr int64_t cells_in_batch = 4 << 20, most_rows_in_batch = 1 << 17, least_rows_in_batch = 256;

// Turns exceptions into statuses, so that none travels through C.
template <typename Work> auto guarded(Work work) -> decltype(work())
{
    try {
        return work();
    } catch (const std::exception &failure) {
        return arrow::Status::Invalid(failure.what());
    }
}

class Batches : public arrow::RecordBatchReader
{
  public:
    Batches(std::shared_ptr<arrow::Schema> schema, bool validates, std::function<arrow::Result<Batch>()> next)
        : schema_(std::move(schema)), validates_(validates), next_(std::move(next))
    {
    }

    std::shared_ptr<arrow::Schema> schema() const override
    {
        return schema_;
    }

    arrow::Status ReadNext(Batch *batch) override
    {
        return guarded([&]() -> arrow::Status {
            ARROW_ASSIGN_OR_RAISE(*batch, next_());
            return !*batch      ? arrow::Status::OK()
                   : validates_ ? (*batch)->ValidateFull()
                                : (*batch)->Validate();
        });
    }

  private:
    std::shared_ptr<arrow::Schema> schema_;
    bool validates_; // IPC hands on the file's own offsets, which may point anywhere
    std::function<arrow::Result<Batch>()> next_;
};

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
        ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(size));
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

arrow::Result<Reader> open_parquet(cd_arrow_request &request, std::shared_ptr<arrow::io::ReadableFile> file)
{
    parquet::ReaderProperties properties;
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
                          builder.properties(arrow_properties)->Build());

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
    return std::make_shared<Batches>(reader->schema(), false, [both, rows]() mutable -> arrow::Result<Batch> {
        ARROW_ASSIGN_OR_RAISE(Batch batch, both->second->Next());
        rows -= batch ? batch->num_rows() : 0;
        if (!batch && rows != 0)
            return arrow::Status::Invalid("it does not have as many rows as its footer says");
        return batch;
    });
}

arrow::Result<Reader> open_stream(std::shared_ptr<arrow::io::InputStream> input)
{
    ARROW_ASSIGN_OR_RAISE(Reader reader, arrow::ipc::RecordBatchStreamReader::Open(std::move(input)));
    return std::make_shared<Batches>(reader->schema(), true, [reader] { return reader->Next(); });
}

arrow::Result<Reader> open_any(cd_arrow_request &request)
{
    if (request.threads > 1)
        ARROW_RETURN_NOT_OK(arrow::SetCpuThreadPoolCapacity(request.threads));
    if (request.fd < 0)
        return open_stream(std::make_shared<Pipe>(request));
    ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(fcntl(request.fd, F_DUPFD_CLOEXEC, 0)));
    if (request.format == CD_PARQUET)
        return open_parquet(request, file);
    if (request.format == CD_ARROW_STREAM) {
        ARROW_RETURN_NOT_OK(file->Seek(0));
        return open_stream(file);
    }
    ARROW_ASSIGN_OR_RAISE(auto reader, arrow::ipc::RecordBatchFileReader::Open(file));
    return std::make_shared<Batches>(
        reader->schema(), true, [reader, next = 0]() mutable -> arrow::Result<Batch> {
            return next < reader->num_record_batches() ? reader->ReadRecordBatch(next++) : Batch();
        });
}

} // namespace

extern "C" bool cd_arrow_open(cd_arrow_request *request, struct ArrowArrayStream *stream)
{
    const arrow::Status status = guarded([&]() -> arrow::Status {
        ARROW_ASSIGN_OR_RAISE(Reader reader, open_any(*request));
        return arrow::ExportRecordBatchReader(std::move(reader), stream);
    });
    (void)std::snprintf(request->failure, sizeof request->failure, "%s", status.message().c_str());
    return status.ok();
}
