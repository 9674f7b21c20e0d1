#include "cli/stream.h"

#include "cli/messages.h"

#include <inttypes.h>

/* A piece's whole output waits in memory for its turn. */
enum { WIDE_FROM = 8, WIDE_PIECE_BYTES = 4 << 20, SMALLEST_PIECE_BYTES = 1 << 10 };

cd_status cli_stream_open(cli_stream *stream, const cli_run *run, size_t numbers_per_key, cd_error *err)
{
    stream->run = run;
    stream->team = cli_team_new(run, err);
    if (!stream->team)
        return err->status;
    const bool device_is_chosen = run->options->device != CD_DEVICE_AUTO || cd_team_expect(stream->team, 0);

    cd_input_options options = cli_input_options(run);
    if (numbers_per_key >= WIDE_FROM)
        options.piece_bytes = CD_MAX(WIDE_PIECE_BYTES / numbers_per_key, SMALLEST_PIECE_BYTES);
    if (cli_input_open_with(run, stream->team, &options, &stream->input, err) != CD_OK)
        return err->status;

    if (device_is_chosen)
        return cli_team_await(run, stream->team, err);
    stream->stand_in = cd_team_new(&(cd_team_options){.device = CD_DEVICE_CPU}, err);
    return stream->stand_in ? cd_team_await(stream->stand_in, err) : err->status;
}

void cli_stream_count(cli_stream *stream, const cd_rows *rows)
{
    stream->rows += rows->count;
    stream->bytes += rows->bytes;
    const double size = cd_input_size_is_exact(stream->input) ? (double)cd_input_size(stream->input) : NAN;
    cli_progress((double)stream->bytes / size, "%" PRIu64 " rows", stream->rows);
}

void cli_stream_close(cli_stream *stream)
{
    cd_input_close(stream->input);
    cd_team_free(stream->stand_in);
    cd_team_free(stream->team);
}
