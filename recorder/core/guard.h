/* Touching a mapped file that someone has truncated raises SIGBUS, and no file in a directory can
 * be sealed against that. The guard puts private memory in a cut segment's place. */
#pragma once

#pragma GCC visibility push(hidden)

/* Called by one thread at a time. A handler that the application sets later displaces it. */
void ww_guard_install(void);

#pragma GCC visibility pop
