/* What a column's cells become. */
#include "tables/tables.h"

#include "base/portable.h"

#include <stdlib.h>

static const char *kind_of(const char *cells, const char *options)
{
    char *table = "y,x", *rest = text_of("%s", cells);
    for (int row = 0; rest; row++)
        table = text_of("%s;%d,\"%s\"", table, row % 7, strsep(&rest, "|"));
    write_table("k.csv", table);
    const cJSON *facts = parse_json(gpucd_ok("info k.csv --target y --json %s", options).out);
    return json_text(json_item(facts, "columns")->child, "kind");
}

Test(table_kinds, follow_from_the_cells)
{
    const char *const cases[][2] = {
        {"1|2.5|-3e2|NA|n/a|#N/A|NaN|NULL|?|", "number"},
        {"$1,200.00|(5.50)|13.5%|1 000|€3", "number"},
        {"1|2|007", "category"},
        {"1|2|3|4|5|6|7|8|x|x|x", "category"},
        {"true|FALSE", "category"},
        {"2024-02-29|2024-03-01T10:00:00+01:00|NA", "date"},
        {"13/01/2024|01/02/2024 9:30 PM", "date"},
        {"17-May-24|May 3, 2021", "date"},
        {"2023-02-29|2024-03-01", "category"},
        {"1.2.10|1.3.11", "category"},
        {"a fine day|it rained all night|snow", "text"},
        {"a fine day|a fine day|a fine day|snow|snow", "category"},
        {"||NA", "empty"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_assert_str_eq(kind_of(cases[i][0], ""), cases[i][1], "%s", cases[i][0]);
    cr_assert_str_eq(kind_of("1|2|3|4|5|6|7|8|9|x", "--bad-rows skip"), "number");
    cr_assert_str_eq(kind_of("20240229|20240301", "--date x"), "date");
    cr_assert_str_eq(kind_of("1|2|-", "--missing -"), "number");
}

Test(table_kinds, an_infinity_does_not_make_levels_of_numbers)
{
    const char *const cells[] = {"inf", "-Inf", "+INFINITY", "1.8e+308", "1E+39", "#DIV/0!"};
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++) {
        const char *table = text_of("y,x;2,1;4,2;7,%s", cells[i]);
        assert_fails(train_on(table, ""), 1, "t.csv:4: column 2 (x)");
        assert_status(train_on(table, i % 2 ? "--bad-rows skip" : text_of("--missing=%s", cells[i])), 0);
        assert_values(predictions_for("x;5"), "10");
    }
    cr_assert_str_eq(kind_of("inf|sup|inf", ""), "category");
    cr_assert_str_eq(kind_of("1e39|2e77|3e55", ""), "category");
}

Test(table_kinds, a_stray_label_does_not_make_classes_of_fractions)
{
    write_table("t.csv", "y,x;kg,m;1.5,1;2.25,2;4,3;7.5,4");
    assert_fails(gpucd("train t.csv --target y"), 1, "t.csv:2: column 1 (y): \"kg\" is not a number");
}

Test(backend_tables, codes_keep_their_zeros)
{
    const char *const tables[] = {"y,c;1,007;5,7;9,x", "y,c;1,007;5,7"};
    for (size_t i = 0; i < 2; i++) {
        assert_status(train_on(tables[i], ""), 0);
        assert_values(predictions_for("c;007;7"), "1 5");
    }
}

Test(table_kinds, a_category_that_is_spelled_anew_is_named)
{
    assert_status(
        shell("seq 60 | awk 'BEGIN { print \"y,a,b,colour,id\" } { print $1 %% 7 \",\" $1 \",\" $1 %% 5 "
              "\",\" ($1 %% 4 ? \"red\" : \"blue\") \",n\" $1 }' > t.csv && "
              "sed 's/red/RED/' t.csv > most.csv && sed 's/blue/BLUE/; s/,n/,m/' t.csv > few.csv"),
        0);
    static const char *const fits[] = {"", "--reference colour=red"};
    static const char *const commands[] = {"predict", "eval", "update"};
    for (size_t i = 0; i < CD_LENGTH(fits); i++) {
        for (size_t c = 0; c < CD_LENGTH(commands); c++) {
            gpucd_ok("train t.csv --target y --loss squared %s", fits[i]);
            cr_assert_str_empty(gpucd_ok("%s -q few.csv", commands[c]).err);
            assert_contains(
                gpucd_ok("%s -q most.csv", commands[c]).err,
                "in 45 of the first 60 rows, 'colour' has a level that the model lacks, such as \"RED\"");
        }
    }
}

Test(table_kinds, a_level_has_one_spelling)
{
    assert_status(train_on("y,s;1,1;5,2;7,0.10;9,TRUE;3,12345678901234567891", "--categorical s"), 0);
    assert_values(predictions_for("s;2;2.0;2e+00;0.1;true;12345678901234567891.0"), "5 5 5 7 9 3");
    assert_contains(gpucd_with_input("s\n12345678901234567892\n2\n", "predict").err, "1 unknown key");
    need_arrow();
    assert_values(
        numbers_after_header(
            gpucd_ok("predict %s %s", table_file("integer.parquet"), table_file("double.parquet")).out),
        "5 5");
}

Test(table_kinds, are_never_guessed_again)
{
    assert_status(train_on("y,x,e;2,1,;4,2,", ""), 0);
    assert_values(predictions_for("x,e;3,red"), "6");
    assert_fails(gpucd_with_input("x,e\nn7,\n", "predict"), 1,
                 "standard input:2: column 1 (x): \"n7\" is not a number");
}

/* A million rows of 1,000 whole numbers, or of none, and then one more. */
static void write_late(bool is_empty, const char *last)
{
    enter_scratch();
    FILE *out = fopen("late.csv", "w");
    (void)fputs("y,x\n", out);
    for (int row = 0; row < 1000000; row++)
        (void)fprintf(out, is_empty ? "0,\n" : "0,%d\n", row % 1000);
    (void)fprintf(out, "1,%s\n", last);
    cr_assert_eq(fclose(out), 0);
}

static const cJSON *late_facts(int threads)
{
    const cJSON *facts = parse_json(gpucd_ok("info late.csv --target y --json --threads %d", threads).out);
    cr_assert_eq(json_number(facts, "rows"), 1000001);
    return facts;
}

Test(table_kinds, that_show_late_lose_nothing)
{
    write_late(true, "red");
    for (int threads = 1; threads <= 3; threads += 2)
        cr_assert_str_eq(json_text(json_item(late_facts(threads), "columns")->child, "kind"), "category");
    write_late(false, "red");
    for (int threads = 1; threads <= 3; threads += 2) {
        const outcome result = gpucd("info late.csv --target y --threads %d", threads);
        assert_fails(result, 1, "late.csv:1000002: column 2 (x)");
        assert_contains(result.err, "--categorical x");
    }
    write_late(false, "2.7");
    const outcome last = shell("gpucd convert late.csv --target y -o - | tail -n 1");
    assert_near(strtod(strchr(last.out, ':') + 1, NULL), (2.7 - 499.5) / sqrt((1e6 - 1) / 12), 1e-5);
    write_late(true, "2.7");
    gpucd_ok("train late.csv " EXACT " --no-bias --passes 0");
    assert_status(shell("grep -aq '\"mean\":2.7,' gpucd.model"), 0);
}

Test(backend_tables, missing_cells)
{
    assert_status(train_on("y,land;1,NA;5,;9,FR", ""), 0);
    assert_values(predictions_for("land;NA;\"\";FR"), "1 5 9");
    assert_status(train_on("y,x;2,1;4,2;7,NA", ""), 0);
    assert_near(weight_of("x"), 2, 1e-6);
    assert_near(weight_of("bias") + weight_of("x=(missing)"), 7, 1e-6);
    assert_values(predictions_for("x;NA;3"), "7 6");
    assert_status(train_on("y,x;2,1;4,2;7,-200.0", "--missing -200"), 0);
    assert_values(predictions_for("x;-200;3"), "7 6");
    assert_status(train_on("y,x;2,1;6,3", ""), 0);
    assert_values(predictions_for("x;?"), "4");
}

Test(table_kinds, columns_go_by_name)
{
    assert_status(train_on("y,a,b;0,0,0;1,1,0;10,0,1", ""), 0);
    assert_values(predictions_for(" B ,note,a;2,hi,3"), "23");
    assert_fails(gpucd_with_input("a\n3\n", "predict"), 1, "no column is named 'b'");
    assert_fails(gpucd_with_input("a,b,B\n1,2,3\n", "predict"), 1, "columns 2 and 3");
    assert_status(train_on("y,Größe;0,0;2,1", ""), 0);
    assert_values(predictions_for("GRÖSSE;3"), "6");
    assert_fails(train_on("y,a;1,2", "--ignore b"), 1, "--ignore names 'b'");
}

Test(table_kinds, names_that_clash)
{
    assert_fails(train_on("y,a,a;1,2,3", ""), 1, "columns 2 and 3 are both named 'a'");
    assert_status(train_on("y,a=b,a;1,1,b;2,0,c;5,0,b;2,0,c;2,0,c", ""), 0);
    assert_near(weight_of("\"a=b\""), -4, 1e-6);
    assert_near(weight_of("a=b"), 3, 1e-6);
    assert_status(train_on("y,a=b,a;1,1,b;2,0,c", ""), 0);
    assert_values(predictions_for("a,a=b;b,1;c,0"), "1 2");
}

Test(table_kinds, dictionaries_go_by_value)
{
    need_arrow();
    assert_status(train_on("y,tree;1,ash;5,elm;9,oak", ""), 0);
    assert_values(numbers_after_header(gpucd_ok("predict %s", table_file("dictionaries.parquet")).out),
                  "9 1 5 5 9 1");
}

Test(backend_tables, large_numbers_keep_their_digits)
{
    assert_status(train_on("y,t;1,1700000001;2,1700000002;3,1700000003", ""), 0);
    assert_near(weight_of("t"), 1, 1e-9);
    assert_values(predictions_for("t;1700000005"), "5");
}

Test(backend_tables, knots)
{
    assert_status(train_on("y,x;0,0;1,1;4,2;9,3;16,4;25,5;36,6;49,7;64,8;81,9", "--spline x --knots 4"), 0);
    assert_values(predictions_for("x;4"), "16");
    assert_values(predictions_for("x;4;1000;-5"), "16 81 0");
    assert_status(train_on("y,x;0,0;0,0;0,0;0,0;0,0;0,0;1,1;25,5", "--spline x --knots 4"), 0);
    assert_values(predictions_for("x;0;1;5"), "0 1 25");
    assert_status(train_on("y,x;1,0;1,1;1,2;5,3;5,4;9,NA", "--bins x --knots 3"), 0);
    assert_near(weight_of("x=[0,2)"), 1 - 11.0 / 3, 1e-6);
    assert_values(predictions_for("x;-9;2;99;NA"), "1 3.6666667 3.6666667 9");
}

Test(table_kinds, dates_mean_the_same_however_they_are_written)
{
    write_table("t.csv",
                "y,t;1,2024-02-29 13:00;2,1969-03-01 00:30;4,2068-12-31 23:59:59;3,2024-05-17 09:00");
    gpucd_ok("train t.csv --target y --loss squared");
    const char *dump = gpucd_ok("dump").out;
    const char *const names[] = {"t.month=2\t", "t.weekday=Thu\t", "t.hour=13\t", "t.weekday=Sat\t",
                                 "t.month=12\t"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_contains(dump, names[i]);
    const char *const others[] = {
        "y,t;1,29/02/24 13:00;2,01/03/69 00:30;4,31/12/68 23:59:59;3,17/05/24 9:00",
        "y,t;1,2/29/2024 1:00 PM;2,3/1/1969 12:30 AM;4,12/31/2068 11:59:59 pm;3,5/17/2024 9:00 AM",
        "y,t;1,2024-02-29T15:00+02:00;2,1969-02-28T19:30:00-0500;4,2068-12-31T23:59:59.000Z;3,"
        "20240517T090000Z",
        "y,t;1,\"Thu, 29 Feb 2024 13:00:00 GMT\";2,\"March 1st, 1969 0:30\";4,31-Dec-68 "
        "23:59:59;3,17.05.2024 09:00",
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        write_table("t.csv", others[i]);
        cr_assert_str_eq(shell("gpucd train t.csv --target y --loss squared && gpucd dump").out, dump, "%s",
                         others[i]);
    }
}

Test(table_kinds, a_doubt_names_its_option)
{
    assert_fails(train_on("y,x;1,\"1,234\";2,\"2,468\"", "--bad-rows skip"), 1,
                 "t.csv:2: column 2 (x): \"1,234\" can be read in two ways; give --decimal");
    assert_status(train_on("y,x;1,\"1,234\";2,\"2,468\"", "--decimal ."), 0);
    assert_near(weight_of("x"), 1 / 1234.0, 1e-6);
    assert_values(predictions_for("x;\"3,702\""), "3");
    assert_status(train_on("y;x\n1,5;1.000\n3;2.000\n", ""), 0);
    assert_near(weight_of("x"), 0.0015, 1e-6);
    assert_fails(train_on("y;x\n1;950\n2;1.900\n", ""), 1, "--decimal");
    assert_status(train_on("y,x;1,1.125;2,2.25", ""), 0);
    assert_fails(gpucd_with_input("x,z\n\"1,125\",\n", "predict"), 1, "--decimal");
    assert_values(predictions_for("x;z\n4,5;\n1.125;\n"), "4 1000");

    const char *dates = "y,t;1,03/04/2025;2,05/04/2025";
    assert_fails(train_on(dates, ""), 1, "--date-format");
    assert_status(train_on(dates, "--date-format %m/%d/%Y"), 0);
    assert_contains(gpucd_ok("dump").out, "t.month=5");
    assert_status(train_on(dates, "--date-format dmy"), 0);
    assert_values(predictions_for("t;05/04/2025;2025-04-03"), "2 1");
}

Test(backend_tables, predictions_match_an_independent_encoding)
{
    const tsv cases = read_tsv(table_file("expected.tsv"));
    for (size_t i = 0; i < cases.rows; i++) {
        const char *options = tsv_text(&cases, i, "options");
        const bool has_lists = strcmp(options, "lists") == 0;
        if (has_lists && !GPUCD_HAS_ARROW)
            continue;
        gpucd_ok("train %s --target y --lambda 0.01 %s",
                 table_file(has_lists ? "lists-train.parquet" : "train.csv"), has_lists ? "" : options);
        const char *test = table_file(has_lists ? "lists-test.parquet" : "test.csv");
        assert_values(numbers_after_header(gpucd_ok("predict %s", test).out),
                      tsv_text(&cases, i, "predictions"));
    }
}

Test(table_kinds, a_prediction_does_not_depend_on_the_rows_beside_it)
{
    gpucd_ok("train %s --target y --cross tree:price --spline age", table_file("train.csv"));
    const char *test = table_file("test.csv");
    cr_assert_str_eq(
        shell("for row in 2 9 15 16; do sed -n \"1p;${row}p\" %s | gpucd predict | tail -n 1; done", test)
            .out,
        shell("gpucd predict %s | sed -n '2p;9p;15p;16p'", test).out);
}

Test(table_kinds, levels_that_look_alike_are_warned_of)
{
    const char *const tables[] = {"y,c;1,North;2,north", "y,c;1,Inc;2,Inc.", "y,c;1,\xc3\xa9;2,e\xcc\x81",
                                  "y,c;1,x y;2,x\xc2\xa0y", "y,c;1,A1;2,Ａ１"};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        assert_contains(train_on(tables[i], "-q").err, "look alike, and are two levels of 'c'");
    cr_assert_str_empty(train_on(tables[0], "-q --categorical c").err);
    cr_assert_str_empty(train_on("y,c,d;1,a,A;2,b,B", "-q").err);
}

Test(table_kinds, an_id_is_warned_of)
{
    const outcome result =
        shell("{ echo y,row,code,x; for i in $(seq 30); do echo $i.5,$i,k$i,$((i * i)); done; } | "
              "gpucd train -q --target y");
    assert_contains(result.err, "'row' looks like an id");
    assert_contains(result.err, "'code' looks like an id");
    cr_assert(!strstr(result.err, "'x'"));
}
