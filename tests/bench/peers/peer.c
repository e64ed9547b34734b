#include "tests/bench/peers/peer.h"

#include <signal.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "tests/support/ports.h"

bool peer_prepare(struct peer *peer, const char *program)
{
    *peer = (struct peer){0};
    g_autofree char *path = g_find_program_in_path(program);
    if (!path)
        return false;
    peer->folder = scratch_make();
    peer->log = textf("%s/log", peer->folder);
    for (size_t i = 0; i < PEER_PORTS; i++)
        peer->ports[i] = port_reserve();
    return true;
}

void peer_run(struct peer *peer, const char *format, ...)
{
    FORMATTED(command, format);
    g_autofree char *folder = g_shell_quote(peer->folder);
    g_auto(GStrv) argv = NULL;
    REQUIRE(g_shell_parse_argv(textf("env -C %s %s", folder, command), NULL, &argv, NULL));
    unlink(peer->log);
    struct error error;
    if (!process_start(&peer->process, argv, NULL, peer->log, &error))
        check_fail("%s", error.message);
    check_note_log(peer->log);
}

/* Its data is thrown away, and Consul can ignore SIGTERM. */
void peer_kill(struct peer *peer)
{
    process_signal(&peer->process, SIGKILL);
    REQUIRE(process_wait(&peer->process, PATIENCE_MS));
}

void peer_free(struct peer *peer)
{
    peer_kill(peer);
    if (peer->folder)
        scratch_remove(peer->folder);
}
