/* Bus errors of the application's own, and in a segment that it cuts. */
#include "ranges.h"

#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static sigjmp_buf back;
static volatile char *beyond;

static void on_fault(int number, siginfo_t *signal, void *context) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    CHECK(number == SIGBUS && context && sigismember(&blocked, SIGUSR1));
    siglongjmp(back, signal->si_addr == beyond ? 1 : 2);
}

static void on_signal(int number) {
    CHECK(number == SIGBUS);
    siglongjmp(back, 3);
}

static void handles(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGBUS, &action, NULL);
}

static void handles_plainly(void) {
    signal(SIGBUS, on_signal);
}

static void handles_once(void) {
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND}, NULL);
}

static struct sigaction older;

static void pass_on(int number, siginfo_t *signal, void *context) {
    if (older.sa_handler == SIG_DFL)
        sigaction(SIGBUS, &older, NULL);
    else
        older.sa_sigaction(number, signal, context);
}

static void chains(void) {
    struct sigaction found;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO}, &found);
    if (found.sa_sigaction != pass_on)
        older = found;
}

/* Its second argument is whatever a register happened to hold. */
static void pass_on_plainly(int number) {
    pass_on(number, (siginfo_t *)8, NULL);
}

static void chains_plainly(void) {
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = pass_on_plainly}, &older);
}

static void asks(void) {
    sigaction(SIGBUS, NULL, &older);
    puts(older.sa_handler == SIG_DFL ? "default" : "handled");
}

static void ignores(void) {
    signal(SIGBUS, SIG_IGN);
}

static void records(void) {
    ranges("work", 10);
}

static void faults(void) {
    beyond = mmap(NULL, 1, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0);
    int caught = sigsetjmp(back, 1);
    printf("%d\n", caught ? caught : *beyond);
}

static void is_sent_one(void) {
    kill(getpid(), SIGBUS);
}

static void cuts(void) {
    char pattern[1024];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*.wws", getenv("WARPWATCH_DIR") ?: "none");
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            (void)!truncate(found.gl_pathv[i], 0);
    globfree(&found);
    ranges("meets the cut", 1);
    ranges("after", 5);
}

int main(int count, char **arguments) {
    const struct scenario scenarios[] = {
        SCENARIO(handles), SCENARIO(handles_plainly), SCENARIO(handles_once), SCENARIO(ignores),
        SCENARIO(records), SCENARIO(faults),          SCENARIO(is_sent_one),  SCENARIO(cuts),
        SCENARIO(chains),  SCENARIO(chains_plainly),  SCENARIO(asks),
    };
    return play(scenarios, LENGTH(scenarios), count, arguments);
}
