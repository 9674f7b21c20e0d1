#include "io/tabular/table_file.h"

#include <stdlib.h>

cd_chunk *cd_chunk_new(uint64_t place, cd_error *err)
{
    cd_chunk *chunk = cd_allocate(1, sizeof *chunk, err);
    if (chunk) {
        chunk->users = 1;
        chunk->place = place;
    }
    return chunk;
}

void cd_chunk_release(cd_chunk *chunk)
{
    if (!chunk || --chunk->users > 0)
        return;
    if (chunk->batch.release)
        chunk->batch.release(&chunk->batch);
    free(chunk->text.memory);
    free(chunk->bare_levels);
    free(chunk);
}

cd_status cd_bind_file(cd_cell_reader *reader, cd_table_file *file, cd_error *err)
{
    const cd_header *header = &file->header;
    free(file->wanted);
    free(file->unnamed);
    file->wanted = cd_allocate(header->width, sizeof *file->wanted, err);
    file->unnamed = cd_allocate(header->own, sizeof *file->unnamed, err);
    file->unnamed_count = 0;
    if (!file->wanted || !file->unnamed)
        return err->status;
    for (size_t i = 1; i < header->own; i++)
        if (!*header->columns[i].name) {
            file->unnamed[file->unnamed_count++] = i;
            file->wanted[i] = true;
        }
    return reader->sink->bind(reader->sink->context, (size_t)(file - reader->files), header, file->wanted,
                              err);
}

cd_status cd_prepare_block(cd_table_worker *worker, const cd_header *header, size_t rows, cd_error *err)
{
    if (cd_reserve(&worker->cells, &worker->cell_capacity, rows * header->width + 1, sizeof(cd_cell), err) !=
            CD_OK ||
        cd_reserve(&worker->lines, &worker->line_capacity, rows, sizeof *worker->lines, err) != CD_OK)
        return err->status;
    for (size_t i = 0; i < header->width; i++) {
        const char *value = header->columns[i].value;
        const cd_cell cell = value ? cd_trim_cell(value, strlen(value)) : cd_text_cell(cd_no_text, 0);
        for (size_t row = 0; row < rows; row++)
            worker->cells[row * header->width + i] = cell;
    }
    return CD_OK;
}

/* The first row with a value in a column that has no name, or `count`. */
static size_t find_stray(const cd_table_file *file, const cd_cell_block *block, size_t *column)
{
    for (size_t row = 0; row < block->count && file->unnamed_count > 0 && !block->is_malformed; row++)
        for (size_t i = 0; i < file->unnamed_count; i++)
            if (!cd_is_empty(&block->cells[row * file->header.width + (*column = file->unnamed[i])]))
                return row;
    return block->count;
}

bool cd_hand_on(cd_cell_reader *reader, const cd_table_file *file, size_t first, size_t count,
                bool is_malformed, cd_input_piece *piece)
{
    const cd_table_worker *worker = &reader->workers[piece->worker];
    cd_cell_block block = {&file->header, count, worker->cells + first * file->header.width,
                           worker->lines + first, is_malformed};
    size_t column = 0;
    block.count = find_stray(file, &block, &column);
    if (block.count > 0 && reader->sink->take)
        reader->sink->take(reader->sink->context, &block, piece);
    if (block.count < count)
        cd_piece_fail(
            piece, block.lines[block.count],
            "column %zu has values and no name, so the header may be out of step with the rows; give "
            "it a name",
            column + 1);
    return piece->err.status == CD_OK;
}
