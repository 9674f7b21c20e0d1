/* Tables through each command, and through the library. */
#include "tables/tables.h"

#include "gpucd.h"
#include "io/tabular/arrow_abi.h"

#include <stdlib.h>
#include <unistd.h>

#define SHOPS "y,shop,x;1,a,0;2,a,1;3,a,2;10,b,0;13,b,1"

Test(table_commands, the_wrong_kind_of_input_is_named)
{
    write_table("t.csv", SHOPS);
    gpucd_ok("train t.csv --target y");
    const char *rows = "# rows\n1\n-1 3:1 7:0.5\n";
    assert_fails(gpucd_with_input(rows, "predict"), 1, "looks like libsvm text");
    assert_fails(gpucd_with_input(rows, "train --target y"), 1, "looks like libsvm text");
    assert_fails(gpucd_with_input("1,2025-01-02 10:30\n", "train --target y"), 1, "--columns");
    assert_fails(gpucd("pull t.csv"), 1, "t.csv:1: \"y,shop,x\" looks like a header");
    assert_contains(gpucd_with_input("5\n", "pull").err, "among 1 entry,");
    assert_status(gpucd_with_input(rows, "train"), 0);
    assert_fails(gpucd("predict t.csv"), 1, "the model was trained on keys and values");
}

/* y = 3 + 2 x, and 5 more in the shop "far # off". */
Test(backend_tables, pull_takes_names)
{
    assert_status(train_on("y,shop,x;5,a,1;7,a,2;83,a,40;10,far # off,1;14,far # off,3", ""), 0);
    const outcome pulled = gpucd_with_input("bias\tx\tshop=far # off\n\n shop=new \t x\r\n", "pull");
    assert_values(parse_numbers(pulled.out), "3 2 5 0 2");
    assert_contains(pulled.err, "1 unknown key");
    assert_values(parse_numbers(gpucd_with_input("x\tbias\n", "pull --sum").out), "5");
    const outcome by_key = shell("gpucd convert t.csv -m gpucd.model -o t.svm --write-names names && "
                                 "grep far names | grep -oE '[0-9]+' | gpucd pull");
    assert_values(parse_numbers(by_key.out), "5");
}

Test(table_commands, a_mistyped_column_is_offered_the_nearest)
{
    write_table("t.csv", "id,Clicked,device;1,0,a;2,1,b");
    assert_fails(gpucd("train t.csv --target click"), 1, "the nearest is 'Clicked', and it has id, Clicked");
    assert_fails(gpucd("train t.csv --target clicked --ignore devcie"), 1, "the nearest is 'device'");
    assert_fails(gpucd("train t.csv --target price"), 1, "'price'; it has id, Clicked, device. If");
    assert_fails(shell("seq -s, -f c%%g 100 199 | gpucd train --target y"), 1, "c126 and 73 more. If");
}

Test(backend_tables, strings_are_classes)
{
    write_table("t.csv", "late,x;Yes,1;no,0;Yes,0;no,0;Yes,1;no,1");
    assert_contains(gpucd_ok("train t.csv --target late --lambda 0").err, "Yes is positive and no negative");
    assert_values(predictions_for("x;0;1"), "0.3333333 0.6666667");
    cr_assert_str_eq(gpucd_ok("predict p.csv --type label").out, "prediction\nno\nYes\n");
    gpucd_ok("train t.csv --target late --lambda 0 --positive-label no --class-weight no=2");
    assert_values(predictions_for("x;0;1"), "0.8 0.5");
    assert_fails(gpucd_with_input("late,x\nmaybe,1\n", "eval"), 1,
                 "standard input:2: column 1 (late): \"maybe\" is not among");
    assert_fails(gpucd_with_input("y,x\na,1\nb,2\nNA,3\n", "train --target y"), 1,
                 ":4: column 1 (y): the row has no label");

    assert_contains(gpucd_with_input("y,x\nyes,1\nno,2\nYes,3\n", "train -q --target y").err,
                    "differ only in case");

    write_table("t.csv", "kind,x;oak,1;\"a,b\",1;oak,1;elm,1");
    gpucd_ok("train t.csv --target kind");
    const char *out = gpucd_ok("predict p.csv").out;
    assert_contains(out, "\"a,b\",elm,oak\n");
    assert_values(numbers_after_header(out), "0.25 0.25 0.5 0.25 0.25 0.5");
    assert_contains(gpucd_ok("predict p.csv --top 1").out, "class_1,prediction_1\noak,0.");
}

Test(table_commands, several_targets_and_labels)
{
    write_table("t.csv", "y2,x,y1;1,0,0;0,1,2;-1,2,4");
    gpucd_ok("train t.csv --target 'y*' --lambda 0");
    write_table("p.csv", "x;3");
    const char *out = gpucd_ok("predict p.csv").out;
    assert_contains(out, "y1,y2\n");
    assert_values(numbers_after_header(out), "6 -2");
    const char *const tables[][2] = {{"a,b,x;1,1,3;1,1,3;0,TRUE,3;0,0,3", "a,b"},
                                     {"y,x;\"a,b\",3;\"b, a\",3;b,3;,3", "y"}};
    for (size_t i = 0; i < 2; i++) {
        write_table("t.csv", tables[i][0]);
        gpucd_ok("train t.csv --target %s --multi-label", tables[i][1]);
        assert_values(predictions_for("x;3"), "0.5 0.75");
        cr_assert_str_eq(gpucd_ok("predict p.csv --type label --threshold 0.4").out, "prediction\n\"a,b\"\n");
    }
}

Test(backend_tables, crosses_and_references)
{
    assert_status(train_on(SHOPS, "--cross shop:x"), 0);
    assert_values(parse_numbers(shell("gpucd dump | cut -f 2").out), "1 9 1 2");
    cr_assert_str_eq(shell("gpucd dump | cut -f 1 | xargs").out, "bias shop=b x shop=b:x\n");
    assert_status(train_on(SHOPS, "--cross x:shop --reference shop=b"), 0);
    assert_near(weight_of("x:shop=a"), -2, 1e-6);
    assert_status(train_on(SHOPS, "--cross shop:x --ignore x --no-bias"), 0);
    assert_values(parse_numbers(shell("gpucd dump | cut -f 2").out), "0 1 10 1 3");
    assert_fails(train_on(SHOPS, "--reference shop=z"), 1, "no row has");
    assert_fails(train_on(SHOPS, "--cross shop"), 2, "A:B");
}

Test(table_commands, the_dump_gives_the_margin_from_raw_cells)
{
    write_table("t.csv", "y,shop,x,z;1,a,100,3;2,a,NA,1;3,b,130,4;10,b,NA,1;13,b,101,9;5,a,120,2");
    gpucd_ok("train t.csv --target y --loss squared --cross shop:x --cross x:z");
    const double of_b = weight_of("bias") + weight_of("shop=b") + 2 * weight_of("z");
    assert_values(predictions_for("shop,x,z;b,110,2;b,,2"),
                  text_of("%.9g %.9g",
                          of_b + 110 * (weight_of("x") + weight_of("shop=b:x") + 2 * weight_of("x:z")),
                          of_b + weight_of("x=(missing)") + weight_of("shop=b:x=(missing)") +
                              2 * weight_of("x=(missing):z")));
    assert_fails(gpucd("dump --format xgboost"), 2, "encoding");
}

Test(backend_tables, roles_are_as_their_files)
{
    write_table("t.csv",
                "y,x,w,e,f;1,1,2,0.5,1;0,2,1,1,2;3,4,3,2,1;2,3,1,1,2;NA,zz,0,1,1;4,7,1,4,2;1,2,2,1,1");
    write_table("twice.csv", "y,x,e;1,1,0.5;1,1,0.5;0,2,1;3,4,2;3,4,2;3,4,2;2,3,1;4,7,4;1,2,1;1,2,1");
    write_table("plain.csv", "y,x;1,1;0,2;3,4;2,3;4,7;1,2");
    write_table("w", "2;1;3;1;1;2");
    write_table("f", "1;2;1;2;2;1");
    write_table("o", text_of("%.17g;0;%.17g;0;%.17g;0", log(0.5), log(2), log(4)));
    const char *train = "train --target y --loss poisson --lambda 0.5 --json";
    const cJSON *by_columns =
        parse_json(gpucd_ok("%s t.csv --weight-column w --exposure e --fold-column f", train).out);
    const double bias = weight_of("bias"), slope = weight_of("x");
    assert_values(predictions_for("x,e;2,3"), text_of("%.9g", 3 * exp(bias + 2 * slope)));
    assert_fails(gpucd_with_input("x\n2\n", "predict"), 1, "no column is named 'e'");
    assert_values(numbers_after_header(gpucd_with_input("x\n2\n", "predict --no-offsets").out),
                  text_of("%.9g", exp(bias + 2 * slope)));
    assert_fails(gpucd_with_input("x,e\n2,0\n", "predict"), 1, "above 0");
    const cJSON *by_files = parse_json(gpucd_ok("%s plain.csv --weights w --offsets o --folds f", train).out);
    assert_near(weight_of("x"), slope, 1e-6);
    assert_near(json_number(json_item(by_files, "path")->child, "valid_loss"),
                json_number(json_item(by_columns, "path")->child, "valid_loss"), 1e-6);
    gpucd_ok("%s twice.csv --exposure e", train);
    assert_near(weight_of("x"), slope, 1e-6);
}

Test(table_commands, groups_stay_in_one_fold)
{
    /* Only a group's own rows tell of its label, so no fold can beat the mean unless a group is split. */
    assert_status(shell("{ echo y,g; for i in $(seq 0 119); do echo $((i %% 12 %% 2 * 2 - 1)),g$((i %% 12)); "
                        "done; } > t.csv"),
                  0);
    const char *train = "train t.csv --target y --loss squared --lambda 0.001 --cv 3 --json --features g";
    const cJSON *together = parse_json(gpucd_ok("%s --fold-column g", train).out),
                *apart = parse_json(gpucd_ok("%s", train).out);
    cr_assert_geq(json_number(json_item(together, "path")->child, "valid_loss"), 0.499);
    cr_assert_lt(json_number(json_item(apart, "path")->child, "valid_loss"), 0.01);
}

Test(table_commands, options_take_names)
{
    write_table("bounds", "x -inf 0.5 # per unit");
    assert_status(train_on(SHOPS, "--bounds bounds"), 0);
    assert_near(weight_of("x"), 0.5, 1e-9);
    write_table("factors", "shop 0");
    assert_status(train_on(SHOPS, "--alpha 100 --penalty-factors factors"), 0);
    assert_values(predictions_for("shop,x;a,9;b,9"), "2 11.5");
    write_table("factors", "shop=c 0");
    assert_fails(train_on(SHOPS, "--penalty-factors factors"), 1, "factors:1: no feature is named 'shop=c'");
}

Test(backend_tables, a_start_is_taken_by_name)
{
    write_table("t.csv", SHOPS ";4,b,NA");
    gpucd_ok("train t.csv --target y --loss squared --cross shop:x -m start");
    write_table("other.csv", "x,shop,y;100,b,1;300,a,2;NA,c,3;NA,a,3;NA,b,1");
    const number_list before = numbers_after_header(gpucd_ok("predict t.csv -m start").out);
    gpucd_ok("train other.csv --init start --passes 0");
    const number_list after = numbers_after_header(gpucd_ok("predict t.csv").out);
    for (size_t row = 0; row < 5; row++)
        assert_near(after.values[row], before.values[row], 1e-4);
    gpucd_ok("train other.csv --init start --valid t.csv --lambda 0.1 -m again");
    gpucd_ok("train other.csv --target y --loss squared --cross shop:x --lambda 0.1");
    assert_values(numbers_after_header(gpucd_ok("predict t.csv -m again").out),
                  strchr(gpucd_ok("predict t.csv").out, '\n'));
}

Test(backend_tables, an_update_adds_levels)
{
    assert_status(shell("{ echo late,shop,note; for i in $(seq 200); do echo yes,a,wet day $i; echo no,b,dry "
                        "day $i; done; } > old.csv;"
                        "{ echo note,shop,late; for i in $(seq 200); do echo hail,c,yes; echo dry,b,no; "
                        "done; } > new.csv"),
                  0);
    const char *const starts[] = {"train", "update --create"};
    for (size_t i = 0; i < 2; i++) {
        (void)unlink("gpucd.model");
        gpucd_ok("%s old.csv --target late", starts[i]);
        cr_assert(isnan(weight_of("shop=c")));
        gpucd_ok("update new.csv --valid old.csv %s", i ? "--create --target late" : "");
        cr_assert_gt(weight_of("shop=c"), 0);
        cr_assert_gt(weight_of("note=hail"), 0);
        cr_assert_gt(predictions_for("shop,note;c,hail").values[0], 0.9);
    }
    assert_fails(gpucd("update new.csv --ignore shop"), 2, "the model has its own");
}

Test(table_commands, convert_writes_rows_and_names)
{
    write_table("t.csv", SHOPS);
    gpucd_ok("convert t.csv --target y -o t.svm --write-names names");
    gpucd_ok("train t.svm --loss squared -m plain");
    gpucd_ok("train t.csv --target y --loss squared");
    assert_values(parse_numbers(gpucd_ok("predict t.svm -m plain").out),
                  strchr(gpucd_ok("predict t.csv").out, '\n'));
    cr_assert_str_eq(shell("cut -f 2 names | sort | xargs").out, "shop=a shop=b x\n");
    cr_assert_str_eq(shell("head -n 3 t.csv | gpucd convert -m gpucd.model -o -").out,
                     shell("head -n 2 t.svm").out);
    assert_contains(gpucd_ok("info gpucd.model").out, "columns\tshop\tcategory\tfeature\t2\n");
    assert_fails(gpucd("convert t.csv --target y -o t.csv --to svm"), 2, "overwrite");
}

Test(table_commands, text_stays_text)
{
    assert_status(train_on("y,=x;1,@a;2,\"b\tc\";3,\x1b[2J;3,\x1b[2J", ""), 0);
    cr_assert_str_eq(shell("gpucd dump | cut -f 1").out, "bias\n'=x=@a\n'=x=b\\x09c\n");
    assert_contains(gpucd_ok("dump --format json").out, "\"name\":\"=x=b\\tc\"");
    cr_assert(!strchr(gpucd_ok("train t.csv " EXACT).err, '\x1b'));
    write_file("p.csv", "id,=x\n=1+1,@a\n-5,@a\n\"a,\"\"b\"\"\nc\",@a\n\x1b,@a\n\" 007\",@a\n");
    const outcome guarded = gpucd_ok("predict p.csv --keep id --type margin | sed 's/,[-0-9.e]*$//'");
    cr_assert_str_eq(guarded.out, "id,prediction\n'=1+1\n-5\n\"a,\"\"b\"\"\nc\"\n\"\\x1b\"\n\" 007\"\n");
    assert_contains(gpucd_ok("predict p.csv --keep id").err, "--verbatim");
    assert_contains(gpucd_ok("predict p.csv --keep id --verbatim").out, "\n=1+1,");
}

static const char *ask(process *running, const char *line)
{
    cr_assert_eq(write(running->in, line, strlen(line)), (ssize_t)strlen(line));
    return process_read_line(running);
}

Test(backend_tables, predict_answers_line_by_line)
{
    assert_status(train_on("y,x;2,1;4,2", ""), 0);
    process running = gpucd_start("predict --keep id --bad-rows skip --reload");
    cr_assert_str_eq(ask(&running, "x,id,z\n"), "id,prediction\n");
    cr_assert_str_eq(ask(&running, "3,a,1\n"), "a,6\n");
    cr_assert_str_eq(ask(&running, "oops,b,1\n"), "b,nan\n");
    cr_assert_str_eq(ask(&running, "1,c\n"), "c,nan\n");
    assert_status(train_on("y,z;10,1;30,3", ""), 0);
    cr_assert_str_eq(ask(&running, "3,d,5\n"), "d,50\n");
    assert_status(train_on("y,other;10,1;30,3", ""), 0);
    cr_assert_str_eq(ask(&running, "3,e,7\n"), "e,70\n");
    const outcome result = process_finish(&running);
    assert_status(result, 0);
    assert_contains(result.err, "no column is named 'other'; keeping the old model");

    running = gpucd_start("predict");
    cr_assert_str_empty(ask(&running, "3,4\n"));
    assert_fails(process_finish(&running), 1, "--columns");
}

Test(table_commands, a_model_of_version_2_stays_readable)
{
    const char *model = table_file("version-2.model");
    cr_assert_str_eq(shell("gpucd predict %s -m %s", table_file("test.csv"), model).out,
                     read_file(table_file("version-2.predictions"), NULL));
    assert_status(train_on(SHOPS, ""), 0);
    assert_status(shell("grep -aq '\"format_version\":\"2\"' gpucd.model"), 0);
}

/* One batch, sliced: of the rows (ignored, 9), (ash, 0), (null, 0), (elm, 0), (ash, 1), the first is left
 * out. */
static int released;

static void release_array(struct ArrowArray *array)
{
    released++;
    array->release = NULL;
}

static void release_schema(struct ArrowSchema *schema)
{
    released++;
    schema->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    released++;
    stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    static struct ArrowSchema tree = {.format = "u", .name = "tree"}, x = {.format = "s", .name = "x"},
                              *children[] = {&tree, &x};
    (void)stream;
    *out = (struct ArrowSchema){
        .format = "+s", .n_children = 2, .children = children, .release = release_schema};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    static const int32_t offsets[] = {0, 2, 9, 12, 12, 15, 18};
    static const int16_t numbers[] = {9, 0, 0, 0, 1};
    static const uint8_t valid[] = {0x37};
    static const char text[18] = "..ignoredashelmash";
    static const void *of_tree[] = {valid, offsets, text}, *of_x[] = {NULL, numbers}, *none[] = {NULL};
    static struct ArrowArray tree = {.length = 5,
                                     .null_count = 1,
                                     .offset = 1,
                                     .n_buffers = 3,
                                     .buffers = of_tree},
                             x = {.length = 5, .n_buffers = 2, .buffers = of_x}, *children[] = {&tree, &x};
    *out = (struct ArrowArray){.length = 4,
                               .offset = 1,
                               .n_buffers = 1,
                               .n_children = 2,
                               .buffers = none,
                               .children = children,
                               .release = stream->private_data ? NULL : release_array};
    stream->private_data = stream;
    return 0;
}

Test(table_commands, the_library_takes_a_frame_and_gives_names)
{
    gpucd_context *context = gpucd_context_new(NULL, NULL);
    gpucd_options *options = gpucd_options_new();
    struct ArrowArrayStream stream = {
        .get_schema = get_schema, .get_next = get_next, .release = release_stream};
    gpucd_data *frame;
    gpucd_model *model;
    gpucd_features *features;
    cr_assert_eq(gpucd_data_from_arrow(context, &stream, &frame), GPUCD_OK);
    gpucd_options_set(context, options, "device", "cpu");
    gpucd_options_set(context, options, "lambda", "0");
    cr_assert_eq(gpucd_train(context, options, frame, NULL, NULL, &model), GPUCD_BAD_USAGE);
    const double labels[] = {1, 5.5, 9, 3};
    gpucd_data_set(context, frame, "labels", labels, 4);
    cr_assert_eq(gpucd_train(context, options, frame, NULL, NULL, &model), GPUCD_OK, "%s",
                 gpucd_error(context));

    cr_assert_eq(gpucd_model_features(context, model, &features), GPUCD_OK);
    const char *const names[] = {"bias", "tree=elm", "tree=(missing)", "x"};
    number_list weights = {0};
    weights.values = (double *)gpucd_feature_weights(features, &weights.count);
    assert_values(weights, "1 8 4.5 2");
    for (size_t i = 0; i < 4; i++)
        cr_assert_str_eq(gpucd_feature_name(features, i), names[i]);
    cr_assert_null(gpucd_feature_name(features, 4));

    size_t shape[2];
    number_list predictions = {0};
    cr_assert_eq(gpucd_predict(context, NULL, model, frame, &predictions.values, shape), GPUCD_OK);
    predictions.count = shape[0];
    assert_values(predictions, "1 5.5 9 3");
    cr_assert_eq(gpucd_evaluate(context, NULL, model, frame), GPUCD_OK, "%s", gpucd_error(context));
    cr_assert_lt(json_number(parse_json(gpucd_report(context)), "rmse"), 1e-6);
    gpucd_free(predictions.values);
    gpucd_features_free(features);
    gpucd_model_free(model);
    gpucd_data_free(frame);
    cr_assert_eq(released, 3);
    gpucd_options_free(options);
    gpucd_context_free(context);
}
