/* A model by its names: explanations, importance, the path's weights and plots. */
#include "support/serving.h"
#include "support/training.h"

/* y = 5 + 2 mm + 3 where the colour is red, and mm has the mean 1500. */
static const char table[] =
    "y,mm,colour\n2005,1000,blue\n4005,2000,blue\n2008,1000,red\n4008,2000,red\n3005,1500,blue\n";

Test(backend_reading, contributions_and_the_bias_add_up_to_the_margin)
{
    write_file("rows.csv", table);
    gpucd_ok("train rows.csv --target y --loss squared --lambda 0");
    const outcome result = shell(
        "printf 'mm,colour\\n1501,red\\n1400,red\\n1510,green\\n' | gpucd predict --explain 1 > out.csv;"
        "cut -d , -f 2 out.csv | xargs");
    cr_assert_str_eq(result.out, "reason_1 colour mm mm\n");
    assert_contains(read_file("out.csv", NULL), "prediction,reason_1,contribution_1,others,bias\n");
    assert_numbers(shell("tail -n +2 out.csv | cut -d , -f 1,3- | tr , ' '").out,
                   "3010 3 2 3005\n2808 -200 3 3005\n3025 20 0 3005\n", 1e-4);
}

Test(reading, explanations_cover_crosses_bins_offsets_and_classes)
{
    use_reference_files();
    static const char *const fits[][2] = {
        {"--target claims --loss poisson --exposure years --cross area:fuel --cross fuel:power --bins age",
         "$1"},
        {"--target area", "($4 == \"coast\" ? $1 : $4 == \"hill\" ? $2 : $3)"}};
    for (size_t i = 0; i < CD_LENGTH(fits); i++) {
        gpucd_ok("train policies.csv %s", fits[i][0]);
        const outcome result =
            shell("gpucd predict policies.csv --type margin --explain 99 | awk -F , '"
                  "NR == 1 {for (i = 1; i <= NF; i++) part[i] = $i ~ /^(contrib|others|bias|offset)/; next}"
                  "{sum = -%s; for (i = 1; i <= NF; i++) sum += part[i] ? $i : 0; good += sum * sum < 1e-14}"
                  "END {print good}'",
                  fits[i][1]);
        cr_assert_str_eq(result.out, "150\n");
    }
}

Test(reading, the_top_of_a_table_does_not_depend_on_units)
{
    write_file("rows.csv", table);
    gpucd_ok("train rows.csv --target y --loss squared --lambda 0");
    cr_assert_str_eq(shell("gpucd dump --top 1 | cut -f 1 | xargs").out, "bias mm\n");
    cr_assert_str_eq(shell("gpucd dump --top 1 --sort weight | cut -f 1 | xargs").out, "bias colour=red\n");
}

Test(reading, eval_by_a_column_that_the_model_lacks)
{
    write_file("rows.csv", table);
    gpucd_ok("train rows.csv --target y --loss squared --lambda 0");
    const outcome result =
        gpucd_with_input("y,mm,colour,shop\n5,0,blue,=1+x\n10,0,blue,\n20,0,blue,\n", "eval --by shop");
    assert_contains(result.out, "\n(missing)\t2\t2\t");
    assert_contains(result.out, "\n'=1+x\t1\t1\t");
    assert_fails(gpucd("eval rows.csv --by shop"), 1, "no column is named 'shop'");
}

/* The column has variance 1 and covariance 3 with the labels, so its weight is 3 - alpha. */
Test(backend_reading, the_weights_along_a_path)
{
    write_file("rows", "4 7:1\n-2 7:-1\n");
    write_file("names", "7\t<age>\n");
    gpucd_ok("train rows --loss squared --path 3 --path-min 0.03 --path-weights path.tsv --names names "
             "--plot path.svg");
    const tsv path = read_tsv("path.tsv");
    cr_assert_eq(path.rows, 5);
    cr_assert_str_eq(tsv_text(&path, 0, "name"), "bias");
    cr_assert_str_eq(tsv_text(&path, 2, "name"), "<age>");
    assert_near(tsv_number(&path, 2, "strength"), 0.3, 1e-9);
    assert_near(tsv_number(&path, 2, "weight"), 2.7, 1e-6);
    assert_contains(read_file("path.svg", NULL), ">&#60;age&#62;<");
    assert_fails(gpucd("train rows --path-weights path.tsv"), 2, "needs --path");
    assert_fails(gpucd("train rows --path 2 --path-weights rows"), 2, "would overwrite");

    write_file("rows.csv", table);
    gpucd_ok("train rows.csv --target y --loss squared --path 2 --path-min 1e-9 --path-weights path.tsv "
             "--plot path.svg");
    const tsv named = read_tsv("path.tsv");
    cr_assert_str_eq(tsv_text(&named, named.rows - 1, "name"), "mm");
    assert_near(tsv_number(&named, named.rows - 1, "weight"), 2, 1e-6);
    assert_contains(read_file("path.svg", NULL), ">mm<");
}
