/* Files as people save them. */
#include "tables/tables.h"

#include "io/tabular/cells.h"

#include <stdlib.h>

static outcome train_awkward(const char *name, const char *options)
{
    return gpucd("train %s " EXACT " --json %s", shared_data(text_of("../tables/%s", name)), options);
}

static void assert_clean_model(outcome result, double rows, const char *level)
{
    assert_status(result, 0);
    cr_assert_eq(json_number(parse_json(result.out), "rows"), rows, "%s", result.command);
    const outcome dump = shell("gpucd dump | grep -v missing | sed 's/^%s\t//; s/^[a-z]*\t//'", level);
    assert_values(parse_numbers(dump.out), "10 2 0.01 5");
}

Test(table_formats, awkward_files_give_the_clean_model)
{
    const char *const cases[][2] = {
        {"clean.csv", ""},
        {"semicolons.csv", ""},
        {"sep_line.csv", ""},
        {"titles.csv", ""},
        {"row_numbers.tsv", ""},
        {"amounts.csv", ""},
        {"footer.csv", "--bad-rows skip"},
        {"no_header.csv", "--columns area,fee,zone,y"},
        {"stray_cell.csv", "--bad-rows skip"},
        {"open_quote.tsv", "--quote none --ignore note"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const outcome result = train_awkward(cases[i][0], cases[i][1]);
        assert_clean_model(result, 10, "zone=south");
        cr_assert_eq(!!strstr(result.err, "skipped 1 bad row"), !!strstr(cases[i][1], "skip"));
        /* The model remembers how its file was written. */
        const outcome measured =
            gpucd_ok("eval %s --json --bad-rows skip", shared_data(text_of("../tables/%s", cases[i][0])));
        assert_near(json_number(parse_json(measured.out), "rmse"), 1, 1e-6);
    }
    assert_clean_model(train_awkward("na_level.csv", ""), 10, "zone=NA");
    assert_clean_model(train_awkward("missing.csv", ""), 12, "zone=south");
    cr_assert(!isnan(weight_of("fee=(missing)")));
    assert_values(
        parse_numbers(shell("gpucd predict %s | sed -n '6p;13p'", shared_data("../tables/missing.csv")).out),
        "30.8 33.8");
}

Test(table_formats, awkward_files_name_their_fault)
{
    const char *const cases[][3] = {
        {"no_header.csv", "no column is named 'y'", "--columns"},
        {"footer.csv", "footer.csv:13: ", "no label"},
        {"stray_cell.csv", "stray_cell.csv:8: column 1 (area)", "--categorical"},
        {"open_quote.tsv", "open_quote.tsv:3: ", "--quote"},
        {"shifted_header.csv", "shifted_header.csv:2: ", "column 5 has values and no name"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const outcome result = train_awkward(cases[i][0], "");
        assert_fails(result, 1, cases[i][1]);
        assert_contains(result.err, cases[i][2]);
        cr_assert(!file_exists("gpucd.model"));
    }
    assert_fails(train_awkward("open_quote.tsv", "--bad-rows skip"), 1, "--quote");
}

Test(table_formats, the_way_of_writing_changes_nothing)
{
    assert_status(train_on("y,x,c;1,1.5,é;2,2,b;7,1200,é;4,3,b", ""), 0);
    const char *dump = gpucd_ok("dump").out;
    const char *const cases[][2] = {
        {"c|x|y\ré|1.5|1\rb|2|2\r\ré|1200|7\rb|3|4", ""},
        {"Report, \"draft\n\n# y by x\ny\tx\tc\n1\t1,5\té\n2\t2\tb\ny\tx\tc\n7\t1.200\té\n4\t3\tb\n", ""},
        {"\xef\xbb\xbf\"y\",\"x\",\"c\"\r\n1, \"1.5\" ,\" "
         "é\"\r\n2,2,b\r\n\xef\xbb\xbf\"y\",\"x\",\"c\"\r\n7,\"1,200\",é\r\n4,3,b\r\n,,\r\n",
         ""},
        {"y,x,c\n1,1.5,é,\n2,2,b,\n7,1.2E+03,é,\n4,+3,b,\n", ""},
        {"sep=^\ny^x^c\n1^1.5^é\n2^2^b\n7^1'200^é\n4^3^b\n", ""},
        {" y   x  c\n 1 1.5  é\n 2   2\tb \n 7 1200 \"é\"\n 4   3  b\n", "--separator ' '"},
        {"y,x,c\n1,1.5,\xe9\n2,2,b\n7,1200,\xe9\n4,3,b\n", "--encoding latin1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_status(train_on(cases[i][0], cases[i][1]), 0);
        cr_assert_str_eq(gpucd_ok("dump").out, dump, "%s", cases[i][0]);
    }
    cr_assert_str_eq(gpucd_ok("predict t.csv").out,
                     shell("iconv -f latin1 -t UTF-8 t.csv | gpucd predict").out);
    cr_assert_str_eq(
        shell("iconv -f latin1 -t utf-16 t.csv | gzip | gpucd train " EXACT " && gpucd dump").out, dump);
}

/* The separator that the model keeps differs between text and Arrow, so files are compared by their dumps. */
Test(backend_tables, every_format_gives_the_same_model)
{
    const char *train = "gpucd train --target y --cross tree:price --spline age",
               *csv = table_file("train.csv");
    const char *dump = shell("%s %s -m one --threads 1 && gpucd dump -m one", train, csv).out;
    assert_contains(dump, "tree=oak:price\t");
    assert_status(
        shell("head -n 30 %s > a.csv; { head -n 1 %s; tail -n +31 %s; } | gzip > b.gz; %s a.csv b.gz -m two "
              "--threads 3 --gpus 0,0 --split columns",
              csv, csv, csv, train),
        0);
    cr_assert(same_files("one", "two"));
    need_arrow();
    const char *const names[] = {"train.parquet", "train.arrow", "train.arrows"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *file = table_file(names[i]);
        cr_assert_str_eq(shell("%s %s && gpucd dump", train, file).out, dump, "%s", names[i]);
        cr_assert_str_eq(shell("gzip < %s | %s && gpucd dump", file, train).out, dump, "%s", names[i]);
        cr_assert_str_eq(shell("cat %s | gpucd predict --keep tree,seen", file).out,
                         gpucd_ok("predict --keep tree,seen %s", csv).out);
    }
}

Test(table_formats, directories_give_columns)
{
    assert_status(
        shell("mkdir -p lr=1/d/{shop=a%%2Fb,shop=c}/n={1,2}; cd lr=1/d; touch _SUCCESS shop=c/n=1/empty;"
              "printf 'y\\n3\\n' > shop=a%%2Fb/n=1/p; printf 'y\\n5\\n' > shop=a%%2Fb/n=2/p;"
              "printf 'y\\n13\\n' > shop=c/n=1/p; printf 'y\\n15\\n' > shop=c/n=2/p"),
        0);
    gpucd_ok("train lr=1/d " EXACT);
    assert_values(predictions_for("shop,n;a/b,3;c,0"), "7 11");
    cr_assert_str_eq(gpucd_ok("predict lr=1/d/shop=c/n=2/p --keep shop,y | cut -d, -f1,2").out,
                     "shop,y\nc,15\n");
}

Test(table_formats, faults_have_their_place_and_lose_nothing)
{
    assert_status(train_on("y,x;2,1;4,2", ""), 0);
    assert_status(shell("cp gpucd.model old"), 0);
    const char *const cases[][2] = {
        {"y,x,c;1,2,a;3,4", "t.csv:3: the row has 2 cells, but the header has 3: column 3 (c) is lacking"},
        {"y,x,c\n1,2,\"a\nb\"\n3,4,5,\n",
         "t.csv:4: the row has 4 cells, but the header has 3: column 4 is one too many"},
        {"y,x,c;1,2,a;3,\"4,b;5,6,c", "t.csv:3: column 2 (x): the quote that opens here is not closed"},
        {"y,x,c;1,2,a;3,4,caf\xe9", "t.csv:3: column 3 (c): the text is not UTF-8, as it has the byte 0xe9"},
        {"y,caf\xe9;1,2", "t.csv:1: the text is not UTF-8"},
        {"y,x;1,1e39;2,1;3,2;4,3;5,4;6,5;7,6;8,7;9,8;1,9", "t.csv:2: column 2 (x): \"1e39\" is not a number"},
        {"y,x", "no rows"},
        {"\n", "empty"},
        {"PK\3\4 a workbook", "save it as CSV"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(train_on(cases[i][0], ""), 1, cases[i][1]);
    assert_fails(gpucd("train %s", table_file("train.csv")), 1, "--target");
    assert_fails(gpucd("train %s", table_file("train.parquet")), 1, "looks like Parquet");
    if (GPUCD_HAS_ARROW) {
        const char *file = table_file("train.parquet");
        assert_status(shell("head -c 3000 %s > cut; cp %s spoilt; chmod +w spoilt;"
                            "printf xxxx | dd of=spoilt bs=1 seek=200 conv=notrunc",
                            file, file),
                      0);
        assert_fails(gpucd("train cut --target y"), 1, "cut: the Parquet data is truncated or damaged");
        assert_fails(gpucd("train spoilt --target y"), 1, "spoilt: the Parquet data is truncated or damaged");
        assert_fails(gpucd("train %s --target s", table_file("double.parquet")), 1,
                     "column 2 (nested) has a type that is not read");
    }
    cr_assert(same_files("gpucd.model", "old"));
}

Test(table_formats, without_its_module_parquet_says_how_to_get_it)
{
    assert_fails(
        shell("cp \"$GPUCD_TEST_BINARY\" alone && ./alone train --target y %s", table_file("train.parquet")),
        1, "--with-arrow");
}

/* The sanitizers reserve terabytes. */
#ifndef __SANITIZE_ADDRESS__
Test(table_formats, parquet_that_memory_cannot_hold_is_an_error)
{
    need_arrow();
    const char *train = text_of("gpucd info %s --target y --threads 8", table_file("train.parquet"));
    int failures = 0, successes = 0;
    for (int mebibytes = 60; mebibytes < 2000; mebibytes += mebibytes / 5) {
        const outcome run = shell("ulimit -v %d; OMP_NUM_THREADS=1 exec %s", mebibytes << 10, train);
        if (run.status != 0)
            assert_fails(run, 1, "memory");
        *(run.status == 0 ? &successes : &failures) += 1;
    }
    cr_assert(failures > 0 && successes > 0);
}
#endif

Test(table_formats, limits_are_refused_quickly)
{
    assert_fails(shell("{ printf y; seq -f ,c%%g 250000 | tr -d '\\n'; echo; } | gpucd train --target y"), 1,
                 "more columns than the limit of 250000");
    assert_fails(
        shell("{ printf y; seq -f ,c%%g 50 | tr -d '\\n'; echo; } | gpucd train --target y --cross '*:*'"), 2,
        "more crosses than the limit of 1000");
    assert_fails(
        shell("{ printf 'y,x\\n1,\"'; yes 'and so on and so on and so on'; } | gpucd train --target y"), 1,
        "standard input:2: column 2 (x): the quote that opens here is not closed within the limit of 16 MiB");
    assert_fails(shell("yes 1,2 | gpucd train --target y"), 1, "no column is named 'y'");
    assert_fails(gpucd("train /dev/zero --target y"), 1, "zero bytes");
}

enum { COLUMNS = 3, ROWS = 150 };

typedef struct {
    char *cells[ROWS][COLUMNS];
    uint64_t lines[ROWS];
    _Atomic int seen[ROWS], wrong;
} round_trip;

static const char *lacks_third(void *context, const cd_header *header, size_t *found)
{
    (void)context;
    *found = cd_header_find(header, cd_name_id("c"), NULL) != CD_NO_COLUMN;
    return *found ? NULL : "c";
}

static cd_status bind_nothing(void *context, size_t source, const cd_header *header, bool *wanted,
                              cd_error *err)
{
    (void)context, (void)source, (void)header, (void)wanted;
    return err->status;
}

static void compare_block(void *context, const cd_cell_block *block, cd_input_piece *piece)
{
    round_trip *trip = context;
    for (size_t i = 0; i < block->count; i++) {
        size_t row = 0;
        while (row < ROWS - 1 && trip->lines[row] != cd_piece_row(piece, block->lines[i]))
            row++;
        trip->seen[row]++;
        for (size_t c = 0; c < COLUMNS; c++) {
            const cd_cell *cell = &block->cells[i * block->header->width + c];
            trip->wrong += cell->size != strlen(trip->cells[row][c]) ||
                           memcmp(cell->text, trip->cells[row][c], cell->size) != 0;
        }
    }
}

static bool cut(void *reader, cd_input_piece *piece, cd_range *numbered)
{
    return cd_cell_reader_cut(reader, piece, numbered);
}

static void make(void *reader, cd_input_piece *piece)
{
    cd_cell_reader_make(reader, piece);
}

static void close_reader(void *reader)
{
    cd_cell_reader_free(reader);
}

/* Quotes each cell that needs it, and some more. */
static void write_random_table(round_trip *trip, unsigned short seed[3], char separator, const char *line_end)
{
    static const char *const parts[] = {
        "a", "é", ",", ";", "\t", "|", "\"", "\"\"", "\n", " ", "0123456789abcdefghij"};
    FILE *out = fopen("random.csv", "w");
    (void)fprintf(out, "a%cb%cc", separator, separator);
    for (size_t row = 0, line = 1; row < ROWS; row++, line++) {
        trip->lines[row] = line;
        for (size_t c = 0; c < COLUMNS; c++) {
            char middle[256] = "";
            for (long n = nrand48(seed) % 8; n > 0; n--)
                (void)stpcpy(middle + strlen(middle), parts[nrand48(seed) % (long)CD_LENGTH(parts)]);
            const char *cell = trip->cells[row][c] = c > 0 && !*middle ? "" : text_of("<%s>", middle);
            const bool quotes = strchr(cell, separator) || strchr(cell, '\n') || nrand48(seed) % 3 == 0;
            (void)fprintf(out, "%s%s", c == 0 ? line_end : (char[]){separator, 0}, quotes ? "\"" : "");
            for (; *cell; line += *cell++ == '\n')
                (void)fputs(*cell == '\n'            ? line_end
                            : *cell == '"' && quotes ? "\"\""
                                                     : (char[]){*cell, 0},
                            out);
            (void)fputs(quotes ? "\"" : "", out);
        }
    }
    cr_assert_eq(fclose(out), 0);
}

Test(table_formats, cells_survive_a_round_trip_however_the_file_is_cut)
{
    unsigned short seed[3] = {2, 0, 2};
    enter_scratch();
    for (int round = 0; round < 48; round++) {
        round_trip trip = {0};
        write_random_table(
            &trip, seed, ",;\t|" [round % 4], (const char *[]) { "\n", "\r\n", "\r" }[round % 3]);
        const bool is_stream = round % 5 == 0;
        if (is_stream)
            assert_status(shell("gzip -f random.csv"), 0);
        const int ranks = 1 + round % 7 / 3;
        for (int rank = 0; rank < ranks; rank++) {
            const cd_input_options options = {.threads = 1 + round % 3,
                                              .rank = rank,
                                              .ranks = ranks,
                                              .piece_bytes = 5 + (size_t)round * round};
            const cd_cell_sink sink = {&trip, lacks_third, bind_nothing, .take = compare_block};
            const cd_cell_options reading = {.rereads = true};
            cd_error err = {0};
            cd_input *input;
            cr_assert_eq(cd_input_open((char *[]){is_stream ? "random.csv.gz" : "random.csv"}, 1, &options,
                                       &input, &err),
                         CD_OK);
            cd_input_use(input, (cd_piece_maker){cd_cell_reader_new(input, &reading, &sink, &err), cut, make,
                                                 NULL, close_reader});
            for (int again = 0; again < 2; again++)
                cr_assert_eq(cd_input_read(input, &(cd_row_sink){0}, &err), CD_OK, "round %d: %s", round,
                             err.message);
            cd_input_close(input);
        }
        cr_assert_eq(trip.wrong, 0, "round %d", round);
        for (size_t row = 0; row < ROWS; row++)
            cr_assert_eq(trip.seen[row], 2, "round %d, row %zu", round, row);
    }
}
