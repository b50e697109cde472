/* Remembers where a socket is, and connects to it however long its absolute path is. */
#include "client/lib/address.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/message.h"

static bool fits_socket_address(const char *path)
{
    return strlen(path) < sizeof((struct sockaddr_un *)0)->sun_path;
}

int address_set(struct address *address, const char *path, struct error *error)
{
    /* A daemon may have bound a short, relative path inside a deep folder. */
    const bool in_deep_folder =
        path[0] == '/' && strlen(path) < PATH_MAX && fits_socket_address(strrchr(path, '/') + 1);
    struct sockaddr_un unused;
    if (!in_deep_folder && socket_address(path, &unused, error))
        return error->code;

    *address = (struct address){0};
    snprintf(address->given, sizeof address->given, "%s", path);
    char folder[PATH_MAX];
    struct stat here;
    if (path[0] != '/' && stat(".", &here) == 0 && getcwd(folder, sizeof folder) &&
        snprintf(address->absolute, PATH_MAX, "%s/%s", folder, path) < PATH_MAX) {
        address->folder_device = here.st_dev;
        address->folder_inode = here.st_ino;
    } else {
        memcpy(address->absolute, address->given, sizeof address->given);
    }
    return GPUIMG_OK;
}

/*
 * Prefers the path as it was given, while the working folder is unchanged. The absolute path leads
 * through folders that the program may have no permission to enter.
 */
static const char *present_path(const struct address *address)
{
    struct stat here;
    const bool unmoved = stat(".", &here) == 0 && here.st_dev == address->folder_device &&
                         here.st_ino == address->folder_inode;
    return unmoved ? address->given : address->absolute;
}

static int connect_to(int socket, const char *short_path)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    memcpy(name.sun_path, short_path, strlen(short_path));
    return connect(socket, (const struct sockaddr *)&name, sizeof name) == 0 ? 0 : errno;
}

int address_connect(const struct address *address, int socket)
{
    const char *path = present_path(address);
    if (fits_socket_address(path))
        return connect_to(socket, path);

    const int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return errno;
    char alias[32];
    snprintf(alias, sizeof alias, "/proc/self/fd/%d", file);
    const int cause = connect_to(socket, alias);
    close(file);
    return cause;
}

uint64_t address_made_at(const struct address *address)
{
    struct stat file;
    if (stat(present_path(address), &file) != 0)
        return 0;
    return (uint64_t)file.st_mtim.tv_sec * NS_PER_S + (uint64_t)file.st_mtim.tv_nsec;
}
