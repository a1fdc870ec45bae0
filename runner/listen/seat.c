#include "runner/listen/seat.h"

#include "runner/store/files.h"
#include "spec/text/digest.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define SEATS STORE_FOLDER "/listen/seats"
#define NOTES STORE_FOLDER "/listen/facts"

enum { TAG_LENGTH = 8 };

/* The open file, or -1: with no error if another process holds it. */
static int lock_seat(const char *root, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(root, SEATS, name, NULL);
    if (!store_hide_from_git(root, error) || !files_make_parent(path, error))
        return -1;
    g_auto(Descriptor) fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return g_steal_fd(&fd);
    if (fd < 0 || (errno != EAGAIN && errno != EACCES))
        fail_errno(error, "cannot lock %s", path);
    return -1;
}

/* The host and the root are part of it, so that a copy of the project does not share it. */
static char *name_of_seat(int lock, const char *root, GError **error) {
    g_autofree char *random = g_uuid_string_random();
    if (read(lock, random, strlen(random)) <= 0 &&
        !files_write_all(lock, random, strlen(random), SEATS, error))
        return NULL;
    g_autofree char *place = g_strconcat(random, root, NULL);
    struct digest tag = digest_of(place, strlen(place));
    return g_strdup_printf("fleetrun-%s-%.*s", g_get_host_name(), TAG_LENGTH, tag.hex);
}

struct seat *seat_take(const char *root, const char *author, GError **error) {
    g_autoptr(Seat) seat = g_new(struct seat, 1);
    *seat = (struct seat){-1, g_strdup(author)};
    for (int number = 1; seat->lock < 0; number++) {
        g_autofree char *name =
            author ? g_strdup(digest_of(author, strlen(author)).hex) : g_strdup_printf("%d", number);
        seat->lock = lock_seat(root, name, error);
        if (seat->lock < 0 && author && !*error)
            fail(error, "another worker is listening as '%s'" HINT "give each its own --author, or none",
                 author);
        if (*error)
            return NULL;
    }
    seat->author = seat->author ?: name_of_seat(seat->lock, root, error);
    return seat->author ? g_steal_pointer(&seat) : NULL;
}

void seat_free(struct seat *seat) {
    descriptor_close(&seat->lock);
    g_free(seat->author);
    g_free(seat);
}

static char *note_path(const char *root, const char *plan, const char *fact) {
    g_autofree char *key = g_strconcat(plan, "\n", fact, NULL);
    return g_build_filename(root, NOTES, digest_of(key, strlen(key)).hex, NULL);
}

bool seat_note_run(const struct run_folder *folder, const char *plan, const char *fact, GError **error) {
    g_autofree char *path = note_path(folder->root, plan, fact);
    return files_replace(path, folder->id, strlen(folder->id), error);
}

static struct run_folder *read_note(const char *root, const char *path) {
    g_autofree char *id = NULL;
    g_autoptr(RunFolder) folder =
        g_file_get_contents(path, &id, NULL, NULL) && store_is_id(id) ? store_run(root, id) : NULL;
    return folder && access(folder->path, F_OK) == 0 ? g_steal_pointer(&folder) : NULL;
}

struct run_folder *seat_noted_run(const char *root, const char *plan, const char *fact) {
    g_autofree char *path = note_path(root, plan, fact);
    return read_note(root, path);
}

void seat_tidy(const char *root) {
    g_autofree char *notes = g_build_filename(root, NOTES, NULL);
    g_autoptr(DIR) listing = files_list(AT_FDCWD, notes);
    for (const struct dirent *entry; listing && (entry = files_next(listing));) {
        g_autofree char *path = g_build_filename(notes, entry->d_name, NULL);
        g_autoptr(RunFolder) folder = read_note(root, path);
        if (!folder)
            unlink(path);
    }
}
