#include "guard.h"

#include "segment.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sigaction theirs;

/* The signal is blocked in here, so it ends the process on return, with its details intact. */
static void end_by(siginfo_t *signal) {
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGBUS, signal) != 0)
        raise(SIGBUS);
}

static void on_bus_error(int number, siginfo_t *signal, void *context) {
    int error = errno;
    /* A handler that came later and passes signals on may leave the details out. */
    bool ours = signal && signal->si_code > 0 && ww_segment_abandon(signal->si_addr);
    errno = error;
    if (ours)
        return;
    if (theirs.sa_handler == SIG_DFL)
        end_by(signal);
    else if (theirs.sa_flags & SA_SIGINFO)
        theirs.sa_sigaction(number, signal, context);
    else
        theirs.sa_handler(number);
}

void ww_guard_install(void) {
    static bool tried;
    if (tried)
        return;
    tried = true;
    /* These two cannot be imitated from a handler: one outlives exec, and one resets itself. */
    if (sigaction(SIGBUS, NULL, &theirs) != 0 || theirs.sa_handler == SIG_IGN ||
        (unsigned)theirs.sa_flags & SA_RESETHAND)
        return;
    struct sigaction ours = theirs;
    ours.sa_sigaction = on_bus_error;
    ours.sa_flags |= SA_SIGINFO | (theirs.sa_handler == SIG_DFL ? SA_ONSTACK : 0);
    sigaction(SIGBUS, &ours, &theirs);
}
