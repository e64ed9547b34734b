#include "tests/support/sockets.h"

#include <dirent.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

/* /proc/net/tcp has the same, but takes milliseconds to read. */
unsigned socket_peer_inode(int connection)
{
    struct sockaddr_in near = {0}, far = {0};
    if (getsockname(connection, (struct sockaddr *)&near, &(socklen_t){sizeof near}) != 0 ||
        getpeername(connection, (struct sockaddr *)&far, &(socklen_t){sizeof far}) != 0)
        return 0;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {AF_INET, IPPROTO_TCP,
                  .id = {far.sin_port,
                         near.sin_port,
                         {far.sin_addr.s_addr},
                         {near.sin_addr.s_addr},
                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        g_error("cannot open a sock_diag socket");
    if (send(kernel, &request, sizeof request, 0) > 0)
        recv(kernel, &reply, sizeof reply, 0);
    close(kernel);
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? reply.body.idiag_inode : 0;
}

GHashTable *sockets_of(pid_t pid)
{
    GHashTable *inodes = g_hash_table_new(NULL, NULL);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return inodes;
    struct stat file;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && S_ISSOCK(file.st_mode))
            g_hash_table_add(inodes, GUINT_TO_POINTER(file.st_ino));
    closedir(folder);
    return inodes;
}
