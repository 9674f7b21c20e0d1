/* The columns of one file of a table. */
#pragma once

#include "io/tabular/cell.h"
#include "io/text/format.h"
#include "model/encoding.h"

#define CD_NO_COLUMN SIZE_MAX

typedef struct {
    const char *name; /* empty if it has none */
    const char *folded;
    cd_notation notation; /* that its first cells show */
    bool has_dictionary;  /* by its type */
    char *value;          /* for a column that a NAME=VALUE directory gives */
} cd_heading;

/* A zeroed one is empty. Its columns are the file's own, then those of the directories within the one that
 * was named, then those of the directories above, which count only if they are asked for by name. */
typedef struct {
    const char *file;
    char separator; /* 0 for typed formats */
    bool may_have_lists;
    size_t own, listed, width;
    cd_heading *columns;

    size_t capacity;
    struct cd_indexed_name *index;
    cd_pool pool;
} cd_header;

/* A hash of a name that is folded. */
uint64_t cd_name_id(const char *folded);

/* Adds one of the file's own columns. */
cd_status cd_header_add(cd_header *header, const char *name, size_t size, cd_error *err);

/* Adds the directories of `path`, whose first `named` bytes the user gave, and makes names findable. */
cd_status cd_header_finish(cd_header *header, const char *path, size_t named, cd_error *err);

/* The position of a column, or CD_NO_COLUMN. `*twin`, unless NULL, is that of another of the same name. */
size_t cd_header_find(const cd_header *header, uint64_t id, size_t *twin);

/* "column 3 (NAME)", for a message. */
typedef struct {
    char text[CD_SPELLING_BYTES + 32];
} cd_column_title;

cd_column_title cd_title_of(const cd_header *header, size_t position);

/* The first column whose name is nearest to one that the header lacks, or CD_NO_COLUMN if none is near. */
size_t cd_nearest_column(const cd_header *header, const char *name);

/* For a message on a name that the header lacks: "the nearest is 'b', and it has a, b and 9 more". */
cd_word_list cd_offer_columns(const cd_header *header, const char *name);

void cd_header_free(cd_header *header); /* Leaves it zeroed. */
