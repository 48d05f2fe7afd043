// What sharing must do while the program makes no calls: notice dead peers, and end holds that were
// kept for others. One thread does it, and exists while there is a chore.
#pragma once

#include "utils/list.hpp"
#include "utils/metadata.hpp"
#include "utils/mutex.hpp"

namespace umf::ipc {

class Chore : Pinned {
public:
    // Runs a few times a second. After false it is off the list, and finish() follows.
    virtual bool tend() = 0;
    virtual void finish() {}

    Link<Chore> link;
    bool listed = false;

protected:
    ~Chore() = default;
};

// Hold no lock for these. A forked child has no chores, and must call neither for its parent's.
umf_result_t add_chore(Chore& chore);
// Waits until the thread has left it.
void remove_chore(Chore& chore);

// Somebody waits for what a chore will find: the thread looks each millisecond, and then ever more
// seldom.
void hurry_chores();

// Names, channels and keepers can't do without threads.
umf_result_t check_threads_allowed();

} // namespace umf::ipc
