/* A lookup against two edits of the index (src/core/range_map.hpp). The first edit merges ranges,
 * which collapses the node that the reader walks; the second reuses that node for other addresses.
 *
 * Each process makes its accesses in any order that their memory orders allow, as a weakly
 * ordered processor may. BUG weakens the protocol. */

#define CHECKS_VERSION_AGAIN (BUG != 1)
#define SLOT_LOADS_ACQUIRE (BUG != 2)
#define SLOT_STORES_RELEASE (BUG != 3)

mtype = { node, ours, foreign };
mtype root_slot = node, node_slot = ours;
byte version;

active proctype writer() {
    bool collapsed, reused;
    do
    /* The version's stores keep their order, and an even one is a release. */
    :: d_step { version == 0 || version == 2 -> version++ }
    :: d_step { (version == 1 && collapsed) || (version == 3 && reused) -> version++ }
    :: d_step { !collapsed && (version >= 1 || !SLOT_STORES_RELEASE) ->
                root_slot = ours; collapsed = true }
    :: d_step { !reused && (version == 3 || !SLOT_STORES_RELEASE) ->
                node_slot = foreign; reused = true }
    :: version == 4 -> break
    od
}

active proctype reader() {
    byte before = 0, after = 0, steps = 0;
    bool checked;
    mtype found;
    before = version;
    do
    :: d_step { steps == 0 -> found = root_slot; steps++ }
    :: d_step { steps == 1 -> found = (found == node -> node_slot : found); steps++ }
    :: d_step { !checked && (steps == 2 || !SLOT_LOADS_ACQUIRE) -> after = version; checked = true }
    :: steps == 2 && checked -> break
    od;
    /* Otherwise the reader asks the tree, under the lock. */
    assert(found == ours || before % 2 != 0 || (CHECKS_VERSION_AGAIN && before != after))
}
