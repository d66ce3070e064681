#include "directory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)
#define STALLED_SECONDS 10
#define STALLED_WAKES 32
#define SWAMPED_BYTES (2ull << 30)

/* Threads may have small stacks, and a path is built on the stack. */
typedef char path_t[1024];

static char directory[sizeof(path_t) - 64];
static bool is_default;
static struct {
    int fd;
    struct stat status;
} kept = {.fd = -1};

void ww_directory_choose(void) {
    const char *chosen = secure_getenv("WARPWATCH_DIR");
    path_t here;
    int length = -1;
    is_default = !chosen || !*chosen;
    if (is_default)
        length = snprintf(directory, sizeof directory, "/dev/shm/warpwatch-%u", geteuid());
    else if (*chosen == '/')
        length = snprintf(directory, sizeof directory, "%s", chosen);
    else if (getcwd(here, sizeof here))
        length = snprintf(directory, sizeof directory, "%s/%s", here, chosen);
    if (length < 0 || (size_t)length >= sizeof directory)
        directory[0] = '\0';
}

static const char *locate(path_t path, const char *name, const char *suffix) {
    snprintf(path, sizeof(path_t), "%s/%.48s%.8s", directory, name, suffix);
    return path;
}

bool ww_agent_find(struct ww_agent *agent) {
    path_t path;
    int fd = directory[0] ? open(locate(path, "agent", ".lock"), O_RDONLY | OPEN_FLAGS) : -1;
    if (fd < 0)
        return false;
    struct stat status;
    struct flock lock = {.l_type = F_RDLCK};
    *agent = (struct ww_agent){0};
    bool found = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                 fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
                 pread(fd, &agent->settings, sizeof agent->settings, 0) > 0 &&
                 memcmp(agent->settings.magic, WW_AGENT_MAGIC, 8) == 0;
    close(fd);
    if (!found)
        return false;
    agent->user = status.st_uid;
    agent->last_seen = status.st_mtime;
    /* Anyone can create the default directory, so a stranger's agent there is not trusted. */
    return !is_default || agent->user == geteuid() || agent->user == 0;
}

/* Opened for reading too, so that a write cannot raise SIGPIPE. */
static int open_fifo(void) {
    path_t path;
    struct stat status;
    int fd = open(locate(path, "agent", ".wake"), O_RDWR | OPEN_FLAGS);
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode)))
        return fd;
    close(fd);
    return -1;
}

void ww_agent_wake(void) {
    WW_SHIELD_CALLER();
    int fd = open_fifo();
    if (fd >= 0) {
        (void)!write(fd, "", 1);
        close(fd);
    }
}

/* Each new segment leaves one. */
static unsigned unread_wakes(void) {
    int unread = 0, fd = open_fifo();
    if (fd >= 0) {
        ioctl(fd, FIONREAD, &unread);
        close(fd);
    }
    return (unsigned)unread;
}

/* The time alone would mislead after a step of the clock, and the wake-ups alone in a burst. */
bool ww_agent_is_stalled(const struct ww_agent *agent) {
    return time(NULL) - agent->last_seen > STALLED_SECONDS && unread_wakes() >= STALLED_WAKES;
}

bool ww_agent_is_swamped(size_t segment_bytes) {
    unsigned unread = unread_wakes();
    return unread >= STALLED_WAKES && unread * segment_bytes >= SWAMPED_BYTES;
}

/* Whoever can write a segment can truncate it under us, so only the agent is let in if possible. */
static void admit(int fd, uid_t agent) {
    enum { OWNER = 1, USER = 2, GROUP = 4, MASK = 16, OTHERS = 32, READ_WRITE = 6 };
    struct {
        uint32_t version;
        struct {
            uint16_t tag, permissions;
            uint32_t id;
        } entries[5];
    } acl = {2,
             {{OWNER, READ_WRITE, ~0u},
              {USER, READ_WRITE, agent},
              {GROUP, 0, ~0u},
              {MASK, READ_WRITE, ~0u},
              {OTHERS, 0, ~0u}}};
    struct stat status;
    fchmod(fd, 0600);
    if (agent == geteuid() || fsetxattr(fd, "system.posix_acl_access", &acl, sizeof acl, 0) == 0)
        return;
    if (stat(directory, &status) == 0)
        fchmod(fd, 0600 | (status.st_mode & 020 ? 060 : 0) | (status.st_mode & 02 ? 06 : 0));
}

static bool allocate(int fd, size_t size) {
    /* Growing a file past this limit raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return false;
    int error = size ? EINTR : 0;
    for (int tries = 0; error == EINTR && tries < 16; tries++)
        error = posix_fallocate(fd, 0, (off_t)size);
    return error == 0;
}

/* The mapping keeps the lock, which leaves the application no descriptor of ours to trip over.
 * On a file system where it does not, a descriptor has to stay open. */
static void close_keeping_lock(int fd, const char *path) {
    close(fd);
    fd = open(path, O_RDWR | OPEN_FLAGS);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        ww_files_forget();
        kept.fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        fstat(fd, &kept.status);
    }
    close(fd);
}

void ww_files_forget(void) {
    struct stat status;
    /* The application may have closed the descriptor and reused its number. */
    if (kept.fd >= 0 && fstat(kept.fd, &status) == 0 && status.st_dev == kept.status.st_dev &&
        status.st_ino == kept.status.st_ino)
        close(kept.fd);
    kept.fd = -1;
}

/* With a standard stream closed, another thread's output would land in our file. */
static int above_standard_streams(int fd) {
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    close(fd);
    return moved;
}

bool ww_file_create(struct ww_file *file, size_t size, const struct ww_agent *agent) {
    path_t path;
    snprintf(file->name, sizeof file->name, "%d-%llx", getpid(),
             (unsigned long long)ww_clock(CLOCK_REALTIME));
    locate(path, file->name, ".new");
    int fd = above_standard_streams(open(path, O_RDWR | O_CREAT | O_EXCL | OPEN_FLAGS, 0600));
    if (fd < 0)
        return false;
    admit(fd, agent->user);
    file->size = size ? size : 1;
    file->memory = MAP_FAILED;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && allocate(fd, size))
        file->memory =
            mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (file->memory == MAP_FAILED) {
        unlink(path);
        close(fd);
        file->memory = NULL;
        return false;
    }
    madvise(file->memory, file->size, MADV_DONTFORK);
    close_keeping_lock(fd, path);
    return true;
}

bool ww_file_publish(struct ww_file *file) {
    path_t from, to;
    if (rename(locate(from, file->name, ".new"), locate(to, file->name, ".wws")) == 0)
        return true;
    ww_file_remove(file);
    return false;
}

bool ww_file_exists(const struct ww_file *file) {
    path_t path;
    return access(locate(path, file->name, ".wws"), F_OK) == 0;
}

bool ww_file_abandon(struct ww_file *file) {
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return mmap(file->memory, file->size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

void ww_file_remove(struct ww_file *file) {
    path_t path;
    unlink(locate(path, file->name, ".new"));
    unlink(locate(path, file->name, ".wws"));
    munmap(file->memory, file->size);
    file->memory = NULL;
}
