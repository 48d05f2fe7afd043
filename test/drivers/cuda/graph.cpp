// Captured graphs, their launches, and the user objects that end with them.
#include "driver.hpp"

#include <map>

namespace test_driver {
namespace {

// Graphs, executable graphs and user objects, by their handles.
using Objects = std::map<const void*, std::shared_ptr<void>>;

struct Executable {
    std::shared_ptr<Graph> graph;
    Counted counted{"graph"};
};

CUresult destroy(const char* name, const void* handle) {
    return entry(name, [&] {
        return lasting<Objects>().erase(handle) != 0 ? CUDA_SUCCESS
                                                     : forbidden("an unknown graph or user object");
    });
}

} // namespace

Graph::Graph() {
    static cuuint64_t last_id;
    capture_id = ++last_id;
}

CUgraph keep_graph(const std::shared_ptr<Graph>& graph) {
    lasting<Objects>()[graph->handle()] = graph;
    return graph->handle();
}

} // namespace test_driver

using namespace test_driver;

CUresult cuGraphDestroy(CUgraph hGraph) {
    return destroy(__func__, hGraph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph,
                                     unsigned long long /*flags*/) {
    return entry(__func__, [&] {
        auto made = std::make_shared<Executable>();
        made->graph = std::static_pointer_cast<Graph>(lasting<Objects>().at(hGraph));
        *phGraphExec = reinterpret_cast<CUgraphExec>(made.get());
        lasting<Objects>()[made.get()] = made;
        return CUDA_SUCCESS;
    });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    return destroy(__func__, hGraphExec);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    return entry(__func__, [&] {
        const auto graph = reinterpret_cast<Executable*>(hGraphExec)->graph;
        return enqueue(hStream, [graph, done = size_t{0}]() mutable {
            while (done < graph->steps.size() && graph->steps[done]()) {
                ++done;
            }
            return done == graph->steps.size();
        });
    });
}

// Only objects with one reference, which is moved to one graph.
CUresult cuUserObjectCreate(CUuserObject* object_out, void* ptr, CUhostFn destroy,
                            unsigned int initialRefcount, unsigned int flags) {
    return entry(__func__, [&] {
        if (initialRefcount != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        lasting<Objects>()[ptr] = std::shared_ptr<void>(ptr, destroy);
        *object_out = static_cast<CUuserObject>(ptr);
        return CUDA_SUCCESS;
    });
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned int /*count*/) {
    return destroy(__func__, object);
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                 unsigned int flags) {
    return entry(__func__, [&] {
        if (count != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        reinterpret_cast<Graph*>(graph)->user_objects.push_back(
            lasting<Objects>().extract(object).mapped());
        return CUDA_SUCCESS;
    });
}
