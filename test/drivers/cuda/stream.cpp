// Streams, events and capture. The legacy stream synchronises with its context's blocking streams,
// of which each thread's own default stream is one.
#include "core/control.h"
#include "driver.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <thread>
#include <vector>

struct CUevent_st {
    CUcontext context = test_driver::current_context();
    // Set by the step that the latest record queued.
    std::shared_ptr<bool> reached = std::make_shared<bool>(true);
    // The id of the stream that was under capture when it recorded this, or 0.
    unsigned long long captured_in = 0;
    std::shared_ptr<test_driver::Graph> graph;
    test_driver::Counted counted{"event"};
};

namespace test_driver {
namespace {

enum class Kind { kLegacy, kBlocking, kNonBlocking };

struct Queue {
    CUcontext context;
    unsigned long long id;
    std::deque<Step> steps;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    Kind kind;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    unsigned capturing_thread = 0;
    // Shared by all the streams of one capture.
    std::shared_ptr<Graph> graph;
    std::optional<Counted> counted;
};

// A destroyed stream's queue stays until it is empty; its handle is reused at once.
using Queues = std::vector<std::shared_ptr<Queue>>;
using Streams = std::map<CUstream, std::shared_ptr<Queue>>;
using DefaultStreams = std::map<std::pair<CUcontext, unsigned>, std::shared_ptr<Queue>>;
using Events = std::map<CUevent, std::unique_ptr<CUevent_st>>;

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUdevice device_at_work;

// Never 0, and never reused.
unsigned this_thread() {
    static unsigned last;
    thread_local unsigned number = 0;
    return number = number != 0 ? number : ++last;
}

std::shared_ptr<Queue> new_queue(Kind kind) {
    static unsigned long long last_id;
    auto queue = std::make_shared<Queue>();
    queue->context = current_context();
    queue->id = ++last_id;
    queue->kind = kind;
    lasting<Queues>().push_back(queue);
    return queue;
}

template <class Body>
CUresult with_queue(CUstream stream, Body body) {
    if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
        if (current_context() == nullptr) {
            return CUDA_ERROR_INVALID_CONTEXT;
        }
        const bool own = stream == CU_STREAM_PER_THREAD;
        auto& queue = lasting<DefaultStreams>()[{current_context(), own ? this_thread() : 0}];
        queue = queue ? queue : new_queue(own ? Kind::kBlocking : Kind::kLegacy);
        return body(*queue);
    }
    const auto found = lasting<Streams>().find(stream);
    if (found == lasting<Streams>().end()) {
        return forbidden("use of a destroyed stream", CUDA_ERROR_INVALID_HANDLE);
    }
    const std::shared_ptr<Queue> queue = found->second;
    return body(*queue);
}

template <class Body>
CUresult stream_entry(const char* name, CUstream stream, Body body) {
    return entry(name, [&] {
        return with_queue(stream, [&](Queue& queue) {
            body(queue);
            return CUDA_SUCCESS;
        });
    });
}

template <class Body>
CUresult event_entry(const char* name, CUevent event, Body body) {
    return entry(name, [&] {
        return lasting<Events>().count(event) != 0
                   ? body()
                   : forbidden("use of a destroyed event", CUDA_ERROR_INVALID_HANDLE);
    });
}

std::shared_ptr<bool> mark(Queue& queue) {
    auto reached = std::make_shared<bool>(false);
    queue.steps.emplace_back([reached] { return *reached = true; });
    return reached;
}

void wait_for(const std::shared_ptr<bool>& mark) {
    const std::shared_ptr<bool> reached = mark;
    for (run_ready_steps(); !*reached; run_ready_steps()) {
        lasting<std::mutex>().unlock();
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        lasting<std::mutex>().lock();
    }
}

bool is_capturing(const Queue& queue) {
    return queue.capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Ruins the captures that a call offends against. Gives `refusal` if there were any.
template <class Offended>
CUresult ruin_captures(Offended offended,
                       CUresult refusal = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
    CUresult result = CUDA_SUCCESS;
    for (const auto& queue : lasting<Queues>()) {
        if (is_capturing(*queue) && offended(*queue)) {
            queue->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
            result = refusal;
        }
    }
    return result;
}

CUresult ruin_capture_of(const Queue& queue) {
    return ruin_captures([&](const Queue& other) { return &other == &queue; });
}

bool synchronise(const Queue& one, const Queue& other) {
    return one.context == other.context && one.kind != other.kind &&
           one.kind != Kind::kNonBlocking && other.kind != Kind::kNonBlocking;
}

// Comes before anything is put into a stream, and makes it wait as the legacy stream's rules say.
CUresult admit_work(Queue& queue) {
    if (is_capturing(queue)) {
        return queue.capture == CU_STREAM_CAPTURE_STATUS_ACTIVE
                   ? CUDA_SUCCESS
                   : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    const auto tied = [&](const Queue& other) { return synchronise(queue, other); };
    if (const CUresult refused = ruin_captures(tied, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)) {
        return refused;
    }
    for (const auto& other : lasting<Queues>()) {
        if (tied(*other) && !other->steps.empty()) {
            queue.steps.emplace_back([reached = mark(*other)] { return *reached; });
        }
    }
    return CUDA_SUCCESS;
}

// For the host's questions and waits, which have no meaning for captured work.
CUresult admit_host(Queue& queue) {
    CUresult refused = ruin_capture_of(queue);
    refused = refused != CUDA_SUCCESS ? refused : check_no_capture();
    return refused != CUDA_SUCCESS ? refused : admit_work(queue);
}

CUresult admit_host(const CUevent_st& event) {
    if (event.captured_in == 0) {
        return check_no_capture();
    }
    ruin_captures([&](const Queue& queue) { return queue.id == event.captured_in; });
    return CUDA_ERROR_CAPTURED_EVENT;
}

} // namespace

void run_ready_steps() {
    for (bool progress = true; progress;) {
        progress = false;
        for (const auto& queue : lasting<Queues>()) {
            device_at_work = queue->context->device;
            for (; !queue->steps.empty() && queue->steps.front()(); queue->steps.pop_front()) {
                progress = true;
            }
        }
    }
    std::erase_if(lasting<Queues>(),
                  [](const auto& queue) { return queue.use_count() == 1 && queue->steps.empty(); });
}

CUdevice running_device() {
    return device_at_work;
}

CUresult device_of_stream(CUstream stream, CUdevice& device) {
    return with_queue(stream, [&](Queue& queue) {
        device = queue.context->device;
        return CUDA_SUCCESS;
    });
}

CUresult enqueue(CUstream stream, Step step) {
    return with_queue(stream, [&](Queue& queue) {
        const CUresult refused = admit_work(queue);
        if (refused == CUDA_SUCCESS && is_capturing(queue)) {
            queue.graph->steps.push_back(std::move(step));
        } else if (refused == CUDA_SUCCESS) {
            queue.steps.push_back(std::move(step));
        }
        return refused;
    });
}

CUresult finish_stream(CUstream stream) {
    return with_queue(stream, [](Queue& queue) {
        const CUresult refused = admit_host(queue);
        if (refused == CUDA_SUCCESS) {
            wait_for(mark(queue));
        }
        return refused;
    });
}

// Relaxed mode is no help here.
CUresult finish_context(CUcontext context) {
    const CUresult refused =
        ruin_captures([&](const Queue& queue) { return queue.context == context; });
    if (refused == CUDA_SUCCESS) {
        finish_queued_work(context);
    }
    return refused;
}

void finish_queued_work(CUcontext context) {
    std::vector<std::shared_ptr<bool>> marks;
    for (const auto& queue : lasting<Queues>()) {
        if (queue->context == context) {
            marks.push_back(mark(*queue));
        }
    }
    std::for_each(marks.begin(), marks.end(), wait_for);
}

CUresult check_no_capture() {
    return ruin_captures([](const Queue& queue) {
        if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
            return false;
        }
        return queue.capturing_thread == this_thread()
                   ? queue.mode != CU_STREAM_CAPTURE_MODE_RELAXED
                   : queue.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                         capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    });
}

} // namespace test_driver

using namespace test_driver;

CUresult cuStreamCreate(CUstream* phStream, unsigned int flags) {
    return context_entry(__func__, [&] {
        CUdeviceptr handle = 0x1000;
        while (lasting<Streams>().count(reinterpret_cast<CUstream>(host_form(handle))) != 0) {
            handle += 0x10;
        }
        *phStream = reinterpret_cast<CUstream>(host_form(handle));
        const Kind kind =
            (flags & CU_STREAM_NON_BLOCKING) != 0 ? Kind::kNonBlocking : Kind::kBlocking;
        lasting<Streams>()
            .emplace(*phStream, new_queue(kind))
            .first->second->counted.emplace("stream");
        return CUDA_SUCCESS;
    });
}

CUresult cuStreamDestroy(CUstream hStream) {
    return stream_entry(__func__, hStream, [&](Queue& queue) {
        queue.counted.reset();
        lasting<Streams>().erase(hStream);
    });
}

// As on a GPU, asking a capturing stream for its id spoils the capture.
CUresult cuStreamGetId(CUstream hStream, unsigned long long* streamId) {
    return entry(__func__, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            *streamId = queue.id;
            return ruin_capture_of(queue);
        });
    });
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext* pctx) {
    return stream_entry(__func__, hStream, [&](Queue& queue) { *pctx = queue.context; });
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return entry(__func__, [&] { return finish_stream(hStream); });
}

CUresult cuStreamQuery(CUstream hStream) {
    return entry(__func__, [&] {
        return with_queue(hStream, [](Queue& queue) {
            const CUresult refused = admit_host(queue);
            return refused != CUDA_SUCCESS || queue.steps.empty() ? refused : CUDA_ERROR_NOT_READY;
        });
    });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int /*flags*/) {
    return event_entry(__func__, hEvent, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            if (is_capturing(queue) && hEvent->graph != queue.graph) {
                return ruin_capture_of(queue), CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
            }
            // A graph's steps run in the order of their capture, so its streams need no waits.
            for (const auto& origin : lasting<Queues>()) {
                if (hEvent->graph && origin->graph == hEvent->graph) {
                    queue.capture = origin->capture;
                    queue.mode = origin->mode;
                    queue.capturing_thread = origin->capturing_thread;
                    queue.graph = origin->graph;
                    return CUDA_SUCCESS;
                }
            }
            return enqueue(hStream, [reached = hEvent->reached] { return *reached; });
        });
    });
}

// It ruins nothing, even where it refuses.
CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
    return entry(__func__, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            *captureStatus = queue.capture;
            const auto& all = lasting<Queues>();
            const bool implicit = std::any_of(all.begin(), all.end(), [&](const auto& other) {
                return is_capturing(*other) && synchronise(queue, *other);
            });
            return implicit ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
        });
    });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    return entry(__func__, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            if (queue.kind == Kind::kLegacy) {
                return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
            }
            if (is_capturing(queue)) {
                return CUDA_ERROR_ILLEGAL_STATE;
            }
            queue.capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
            queue.mode = mode;
            queue.capturing_thread = this_thread();
            queue.graph = std::make_shared<Graph>();
            return CUDA_SUCCESS;
        });
    });
}

// NOLINTNEXTLINE(readability-identifier-naming): the driver's name.
extern "C" TEST_DRIVER_EXPORT CUresult cuStreamGetCaptureInfo_v2(CUstream hStream,
                                                                 CUstreamCaptureStatus* status,
                                                                 cuuint64_t* id, CUgraph* graph,
                                                                 const CUgraphNode** /*nodes*/,
                                                                 size_t* /*count*/) {
    return stream_entry(__func__, hStream, [&](Queue& queue) {
        *status = queue.capture;
        if (queue.capture == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
            *id = queue.graph->capture_id;
            *graph = queue.graph->handle();
        }
    });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
    return entry(__func__, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            if (!is_capturing(queue)) {
                return CUDA_ERROR_ILLEGAL_STATE;
            }
            if (queue.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                queue.capturing_thread != this_thread()) {
                return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
            }
            const std::shared_ptr<Graph> graph = queue.graph;
            bool sound = true;
            for (const auto& member : lasting<Queues>()) {
                if (member->graph == graph) {
                    sound = sound && member->capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
                    member->capture = CU_STREAM_CAPTURE_STATUS_NONE;
                    member->graph.reset();
                }
            }
            for (const auto& [handle, event] : lasting<Events>()) {
                event->graph = event->graph != graph ? event->graph : nullptr;
            }
            *phGraph = sound ? keep_graph(graph) : nullptr;
            return sound ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
        });
    });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* phEvent, unsigned int /*flags*/) {
    return context_entry(__func__, [&] {
        auto event = std::make_unique<CUevent_st>();
        *phEvent = event.get();
        lasting<Events>().emplace(*phEvent, std::move(event));
        return CUDA_SUCCESS;
    });
}

CUresult cuEventDestroy(CUevent hEvent) {
    return event_entry(__func__, hEvent, [&] {
        lasting<Events>().erase(hEvent);
        return CUDA_SUCCESS;
    });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    return event_entry(__func__, hEvent, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            if (queue.context != hEvent->context) {
                return CUDA_ERROR_INVALID_HANDLE;
            }
            if (const CUresult refused = admit_work(queue)) {
                return refused;
            }
            hEvent->captured_in = is_capturing(queue) ? queue.id : 0;
            hEvent->graph = queue.graph;
            hEvent->reached = mark(queue);
            return CUDA_SUCCESS;
        });
    });
}

CUresult cuEventQuery(CUevent hEvent) {
    return event_entry(__func__, hEvent, [&] {
        if (const CUresult refused = admit_host(*hEvent)) {
            return refused;
        }
        return *hEvent->reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
    });
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return event_entry(__func__, hEvent, [&] {
        const CUresult refused = admit_host(*hEvent);
        if (refused == CUDA_SUCCESS) {
            wait_for(hEvent->reached);
        }
        return refused;
    });
}
