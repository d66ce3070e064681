/* The directory that a process shares with the agent. */
#pragma once

#include "base.h"
#include "format.h"

#include <sys/types.h>

#pragma GCC visibility push(hidden)

struct ww_agent {
    struct ww_agent_file settings;
    uid_t user;
    time_t last_seen;
};

/* A mapped file that stays locked for as long as this process has it mapped. */
struct ww_file {
    void *memory;
    size_t size;
    char name[48];
};

void ww_directory_choose(void);
bool ww_agent_find(struct ww_agent *agent);
void ww_agent_wake(void);

/* A stopped agent keeps its lock, and would let the segments of ended processes pile up. */
bool ww_agent_is_stalled(const struct ww_agent *agent);

/* Segments come faster than the agent looks, in memory that the application may need. */
bool ww_agent_is_swamped(size_t segment_bytes);

/* Creates a file under a name that the agent ignores. A size of zero gives a marker. */
bool ww_file_create(struct ww_file *file, size_t size, const struct ww_agent *agent);
bool ww_file_publish(struct ww_file *file);
bool ww_file_exists(const struct ww_file *file);
void ww_file_remove(struct ww_file *file);

/* Puts private memory in the file's place, which frees its lock. Safe in a signal handler. */
bool ww_file_abandon(struct ww_file *file);

void ww_files_forget(void);

#pragma GCC visibility pop
