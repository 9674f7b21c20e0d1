#include "io/model/encoding_file.h"

#include "base/limits.h"
#include "io/text/json.h"

#include <stdlib.h>

static void add_text(cJSON *parent, const char *name, const char *text)
{
    if (text)
        cd_json_text(parent, name, text);
}

static void add_flag(cJSON *parent, const char *name, bool is_set)
{
    if (is_set)
        cJSON_AddTrueToObject(parent, name);
}

static void add_texts(cJSON *parent, const char *name, const char *const *texts, size_t count)
{
    cJSON *list = count > 0 ? cJSON_AddArrayToObject(parent, name) : NULL;
    for (size_t i = 0; i < count; i++)
        cd_json_text(list, NULL, texts[i]);
}

static cJSON *add_object(cJSON *list)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(list, object);
    return object;
}

static void add_column(cJSON *list, const cd_column *column)
{
    cJSON *object = add_object(list);
    cd_json_text(object, "name", column->name);
    cd_json_digits(object, "id", column->id);
    cJSON *roles = cJSON_AddArrayToObject(object, "roles");
    for (cd_role role = 0; role < CD_ROLE_COUNT; role++)
        if (cd_has_role(column, role))
            cd_json_text(roles, NULL, cd_role_names[role]);
    cd_json_text(object, "kind", cd_kind_names[column->kind]);
    add_text(object, "basis", column->basis ? cd_basis_names[column->basis] : NULL);
    add_text(object, "notation", column->notation ? cd_notation_names[column->notation] : NULL);
    add_flag(object, "has_thousands", column->has_thousands);
    add_flag(object, "has_missing", column->has_missing);
    add_flag(object, "has_day", column->has_day);
    add_flag(object, "has_hour", column->has_hour);
    if (column->kind == CD_NUMBER || column->kind == CD_DATE) {
        cd_json_number(object, "mean", column->mean);
        cd_json_number(object, "centre", column->centre);
        cd_json_number(object, "scale", column->scale);
    }
    if (column->kind == CD_VECTOR)
        cd_json_count(object, "length", column->length);
    if (column->basis) {
        cd_json_count(object, "quantiles", column->quantiles);
        cJSON *knots = cJSON_AddArrayToObject(object, "knots");
        for (size_t i = 0; i < column->length; i++)
            cd_json_number(knots, NULL, column->knots[i]);
    }
    cJSON *references = NULL;
    for (int part = 0; part < CD_PART_COUNT; part++) {
        if (column->references[part] && !references)
            references = cJSON_AddObjectToObject(object, "references");
        add_text(references, cd_part_names[part], column->references[part]);
    }
}

static void add_term(cJSON *list, const cd_term *term)
{
    cJSON *object = add_object(list), *factors = cJSON_AddArrayToObject(object, "factors");
    add_flag(object, "centred", term->centred);
    for (const cd_term_factor *factor = term->factors; factor < term->factors + term->count; factor++) {
        cJSON *item = add_object(factors);
        cd_json_count(item, "column", (uint64_t)factor->column);
        add_text(item, "part", factor->part ? cd_part_names[factor->part] : NULL);
        add_flag(item, "has_reference", factor->has_reference);
    }
}

char *cd_encoding_to_tensors(const cd_encoding *e, cd_tensor *tensors, size_t *count, cd_error *err)
{
    cJSON *all = cJSON_CreateObject(), *columns = cJSON_AddArrayToObject(all, "columns"),
          *terms = cJSON_AddArrayToObject(all, "terms");
    for (size_t c = 0; c < e->column_count; c++)
        add_column(columns, &e->columns[c]);
    for (size_t t = 0; t < e->term_count; t++)
        add_term(terms, &e->terms[t]);
    cd_json_count(all, "rows", e->rows);
    cd_json_text(all, "unicode", e->unicode);
    cd_json_text(all, "separator", (char[]){e->habits.separator, 0});
    add_flag(all, "ignores_quotes", e->habits.ignores_quotes);
    add_text(all, "text_encoding", e->habits.encoding);
    add_text(all, "date_format", e->habits.date_format);
    add_texts(all, "header", e->habits.header, e->habits.header_count);
    add_texts(all, "missing", e->habits.missing, e->habits.missing_count);
    char *text = cJSON_PrintUnformatted(all);
    cJSON_Delete(all);
    if (!text) {
        cd_fail(err, "out of memory");
        return NULL;
    }
    const cd_vocabulary *v = &e->vocabulary;
    tensors[(*count)++] = (cd_tensor){"encoding", CD_U8, 1, {strlen(text)}, text};
    tensors[(*count)++] = (cd_tensor){"level_keys", CD_U64, 1, {v->count}, v->keys};
    tensors[(*count)++] = (cd_tensor){"level_terms", CD_U32, 1, {v->count}, v->terms};
    tensors[(*count)++] = (cd_tensor){"level_text", CD_U8, 1, {v->text_size}, v->text};
    if (v->rows)
        tensors[(*count)++] = (cd_tensor){"level_rows", CD_U64, 1, {v->count}, v->rows};
    return text;
}

/* What is not as it should be clears `is_valid`, and reads as 0. */
typedef struct {
    cd_encoding *encoding;
    bool is_valid;
    cd_error *err;
} parser;

static const cJSON *item_of(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static bool flag_of(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(item_of(object, name));
}

static const char *text_of(parser *p, const cJSON *item, bool is_needed)
{
    p->is_valid &= cJSON_IsString(item) || (!item && !is_needed);
    const char *text = cd_encoding_keep(p->encoding, cJSON_GetStringValue(item), p->err);
    return text || !is_needed ? text : "";
}

static int choice_of(parser *p, const cJSON *item, const char *const *names, int count)
{
    for (int i = 0; i < count && cJSON_IsString(item); i++)
        if (strcmp(item->valuestring, names[i]) == 0)
            return i;
    p->is_valid &= !item;
    return 0;
}

static double number_of(parser *p, const cJSON *item, double low, double high)
{
    const double number = cJSON_GetNumberValue(item);
    p->is_valid &= number >= low && number <= high;
    return number >= low && number <= high ? number : low;
}

static void *array_for(parser *p, const cJSON *list, size_t size, size_t most)
{
    const size_t count = (size_t)cJSON_GetArraySize(list);
    p->is_valid &= cJSON_IsArray(list) && count <= most;
    return p->is_valid ? cd_pool_allocate(&p->encoding->pool, count, size, p->err) : NULL;
}

static const char **texts_of(parser *p, const cJSON *list, size_t *count)
{
    const char **texts = list ? array_for(p, list, sizeof *texts, CD_MAX_COLUMNS) : NULL;
    for (const cJSON *item = texts ? list->child : NULL; item; item = item->next)
        texts[(*count)++] = text_of(p, item, true);
    return *count > 0 ? texts : NULL;
}

static void read_knots(parser *p, const cJSON *object, cd_column *column)
{
    const cJSON *list = item_of(object, "knots");
    double *knots = array_for(p, list, sizeof *knots, CD_MAX_KNOTS);
    column->quantiles = (size_t)number_of(p, item_of(object, "quantiles"), 2, CD_MAX_KNOTS);
    column->knots = knots;
    for (const cJSON *item = knots ? list->child : NULL; item; item = item->next, column->length++)
        knots[column->length] = number_of(
            p, item, column->length > 0 ? nextafter(knots[column->length - 1], INFINITY) : -1e300, 1e300);
    p->is_valid &= column->length > 0 && (column->kind == CD_NUMBER || column->kind == CD_DATE);
}

static void read_column(parser *p, const cJSON *object, cd_column *column)
{
    const char *id = cJSON_GetStringValue(item_of(object, "id"));
    column->name = text_of(p, item_of(object, "name"), true);
    column->id = id ? strtoull(id, NULL, 10) : 0;
    const cJSON *role;
    cJSON_ArrayForEach(role, item_of(object, "roles")) column->roles |=
        1U << choice_of(p, role, cd_role_names, CD_ROLE_COUNT);
    column->kind = (cd_kind)choice_of(p, item_of(object, "kind"), cd_kind_names, CD_KIND_COUNT);
    column->basis = (cd_basis)choice_of(p, item_of(object, "basis"), cd_basis_names, CD_BASIS_COUNT);
    column->notation =
        (cd_notation)choice_of(p, item_of(object, "notation"), cd_notation_names, CD_NOTATION_COUNT);
    column->has_thousands = flag_of(object, "has_thousands");
    column->has_missing = flag_of(object, "has_missing");
    column->has_day = flag_of(object, "has_day");
    column->has_hour = flag_of(object, "has_hour");
    column->scale = 1;
    if (column->kind == CD_NUMBER || column->kind == CD_DATE) {
        column->mean = number_of(p, item_of(object, "mean"), -1e300, 1e300);
        column->centre = number_of(p, item_of(object, "centre"), -1e300, 1e300);
        column->scale = number_of(p, item_of(object, "scale"), 1e-300, 1e300);
    }
    if (column->kind == CD_VECTOR)
        column->length = (size_t)number_of(p, item_of(object, "length"), 0, CD_MAX_COLUMNS);
    if (column->basis)
        read_knots(p, object, column);
    for (int part = 0; part < CD_PART_COUNT; part++)
        column->references[part] =
            text_of(p, item_of(item_of(object, "references"), cd_part_names[part]), false);
    const bool is_number_by_role = column->roles & (1U << CD_WEIGHT | 1U << CD_OFFSET | 1U << CD_EXPOSURE);
    const bool suits_target =
        column->kind == CD_NUMBER || column->kind == CD_CATEGORY || column->kind == CD_SET;
    p->is_valid &= id && column->kind != CD_UNSETTLED && (!is_number_by_role || column->kind == CD_NUMBER) &&
                   (suits_target || !cd_has_role(column, CD_TARGET));
}

static void read_term(parser *p, const cJSON *object, cd_term *term)
{
    const cd_encoding *e = p->encoding;
    const cJSON *factors = item_of(object, "factors");
    const int count = cJSON_GetArraySize(factors);
    term->centred = flag_of(object, "centred");
    p->is_valid &= count >= 1 && count <= CD_MOST_FACTORS && e->column_count > 0;
    for (const cJSON *item = p->is_valid ? factors->child : NULL; item; item = item->next) {
        const cd_term_factor factor = {
            (int)number_of(p, item_of(item, "column"), 0, (double)e->column_count - 1),
            (cd_part)choice_of(p, item_of(item, "part"), cd_part_names, CD_PART_COUNT),
            flag_of(item, "has_reference")};
        const cd_column *column = &e->columns[factor.column];
        term->factors[term->count++] = factor;
        p->is_valid &= column->kind != CD_EMPTY &&
                       (factor.part == CD_WHOLE_CELL || column->kind == CD_DATE) &&
                       cd_has_role(column, count == 1 ? CD_FEATURE : CD_CROSSED) &&
                       (count == 1 || (column->kind <= CD_DATE && column->basis != CD_SPLINE));
    }
}

static void read_json(parser *p, const cJSON *all)
{
    cd_encoding *e = p->encoding;
    const cJSON *columns = item_of(all, "columns"), *terms = item_of(all, "terms");
    e->columns = array_for(p, columns, sizeof *e->columns, CD_MAX_COLUMNS);
    for (const cJSON *item = e->columns ? columns->child : NULL; item; item = item->next, e->column_count++) {
        read_column(p, item, &e->columns[e->column_count]);
        e->columns[e->column_count].position = e->column_count;
    }
    e->terms = array_for(p, terms, sizeof *e->terms, CD_PART_COUNT * CD_MAX_COLUMNS + CD_MAX_CROSSES);
    for (const cJSON *item = e->terms ? terms->child : NULL; item; item = item->next)
        read_term(p, item, &e->terms[e->term_count++]);
    e->rows = (uint64_t)number_of(p, item_of(all, "rows"), 0, 0x1p53);
    e->unicode = text_of(p, item_of(all, "unicode"), true);
    e->habits.separator = *text_of(p, item_of(all, "separator"), true);
    p->is_valid &= !e->habits.separator || !strchr("\"\r\n", e->habits.separator);
    e->habits.ignores_quotes = flag_of(all, "ignores_quotes");
    e->habits.encoding = text_of(p, item_of(all, "text_encoding"), false);
    e->habits.date_format = text_of(p, item_of(all, "date_format"), false);
    e->habits.header = texts_of(p, item_of(all, "header"), &e->habits.header_count);
    e->habits.missing = texts_of(p, item_of(all, "missing"), &e->habits.missing_count);
}

/* With ANY_COUNT, sets the count. An absent one is NULL. */
static void *read_array(parser *p, cd_safetensors *file, const char *name, cd_dtype type, size_t *count)
{
    cd_tensor tensor;
    if (cd_safetensors_find(file, name, &tensor, p->err) != CD_OK || !tensor.data)
        return NULL;
    *count = *count == CD_ANY_COUNT ? cd_tensor_count(&tensor) : *count;
    p->is_valid &= tensor.type == type && cd_tensor_count(&tensor) == *count;
    return p->is_valid ? cd_copy_of(tensor.data, *count, cd_dtypes[type].size, p->err) : NULL;
}

static void read_vocabulary(parser *p, cd_safetensors *file)
{
    const cd_encoding *e = p->encoding;
    cd_vocabulary *v = &p->encoding->vocabulary;
    v->count = v->text_size = CD_ANY_COUNT;
    v->keys = read_array(p, file, "level_keys", CD_U64, &v->count);
    v->terms = read_array(p, file, "level_terms", CD_U32, &v->count);
    v->text = read_array(p, file, "level_text", CD_U8, &v->text_size);
    v->rows = read_array(p, file, "level_rows", CD_U64, &v->count);
    v->starts = v->keys && v->terms && v->text ? cd_allocate(v->count + 1, sizeof *v->starts, p->err) : NULL;
    p->is_valid &= v->starts != NULL;
    size_t at = 0;
    for (size_t i = 0; p->is_valid && i < v->count; v->starts[++i] = at) {
        p->is_valid &= v->terms[i] < e->term_count && (i == 0 || v->keys[i - 1] < v->keys[i]);
        for (int f = 0; p->is_valid && f < e->terms[v->terms[i]].count; f++) {
            at += strnlen(v->text + at, v->text_size - at) + 1;
            p->is_valid &= at <= v->text_size;
        }
    }
}

cd_encoding *cd_encoding_from_tensors(cd_safetensors *file, cd_error *err)
{
    cd_tensor text;
    if (cd_safetensors_find(file, "encoding", &text, err) != CD_OK || !text.data)
        return NULL;
    cJSON *all = text.type == CD_U8 ? cJSON_ParseWithLength(text.data, cd_tensor_count(&text)) : NULL;
    parser p = {cd_allocate(1, sizeof *p.encoding, err), cJSON_IsObject(all), err};
    if (p.encoding)
        read_json(&p, all);
    if (p.encoding && p.is_valid)
        read_vocabulary(&p, file);
    cJSON_Delete(all);
    if (!p.is_valid)
        cd_fail(err, "%s: the model's encoding is not valid", cd_safetensors_name(file));
    if (err->status == CD_OK)
        return p.encoding;
    cd_encoding_free(p.encoding);
    return NULL;
}
