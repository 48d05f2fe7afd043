// Streams, events and capture. The default stream does not synchronise with the others.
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
    test_driver::Counted counted{"event"};
};

namespace test_driver {
namespace {

struct Queue {
    CUcontext context;
    unsigned long long id;
    std::deque<Step> steps;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    std::optional<Counted> counted;
};

// A destroyed stream's queue stays until it is empty; its handle is reused at once.
using Queues = std::vector<std::shared_ptr<Queue>>;
using Streams = std::map<CUstream, std::shared_ptr<Queue>>;
using DefaultStreams = std::map<CUcontext, std::shared_ptr<Queue>>;
using Events = std::map<CUevent, std::unique_ptr<CUevent_st>>;

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

std::shared_ptr<Queue> new_queue() {
    static unsigned long long last_id;
    auto queue = std::make_shared<Queue>();
    queue->context = current_context();
    queue->id = ++last_id;
    lasting<Queues>().push_back(queue);
    return queue;
}

template <class Body>
CUresult with_queue(CUstream stream, Body body) {
    if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
        if (current_context() == nullptr) {
            return CUDA_ERROR_INVALID_CONTEXT;
        }
        auto& queue = lasting<DefaultStreams>()[current_context()];
        queue = queue ? queue : new_queue();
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

CUresult invalidate_captures() {
    CUresult result = CUDA_SUCCESS;
    for (const auto& queue : lasting<Queues>()) {
        if (queue->capture != CU_STREAM_CAPTURE_STATUS_NONE) {
            queue->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
            result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return result;
}

} // namespace

void run_ready_steps() {
    for (bool progress = true; progress;) {
        progress = false;
        for (const auto& queue : lasting<Queues>()) {
            for (; !queue->steps.empty() && queue->steps.front()(); queue->steps.pop_front()) {
                progress = true;
            }
        }
    }
    std::erase_if(lasting<Queues>(),
                  [](const auto& queue) { return queue.use_count() == 1 && queue->steps.empty(); });
}

CUresult enqueue(CUstream stream, Step step) {
    return with_queue(stream, [&](Queue& queue) {
        if (queue.capture == CU_STREAM_CAPTURE_STATUS_NONE) {
            queue.steps.push_back(std::move(step));
        }
        return CUDA_SUCCESS;
    });
}

CUresult finish_stream(CUstream stream) {
    return with_queue(stream, [](Queue& queue) {
        wait_for(mark(queue));
        return CUDA_SUCCESS;
    });
}

CUresult finish_context(CUcontext context) {
    if (const CUresult refused = invalidate_captures()) {
        return refused;
    }
    std::vector<std::shared_ptr<bool>> marks;
    for (const auto& queue : lasting<Queues>()) {
        if (queue->context == context) {
            marks.push_back(mark(*queue));
        }
    }
    std::for_each(marks.begin(), marks.end(), wait_for);
    return CUDA_SUCCESS;
}

CUresult check_no_capture() {
    return capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ? CUDA_SUCCESS : invalidate_captures();
}

} // namespace test_driver

using namespace test_driver;

CUresult cuStreamCreate(CUstream* phStream, unsigned int /*flags*/) {
    return context_entry(__func__, [&] {
        CUdeviceptr handle = 0x1000;
        while (lasting<Streams>().count(reinterpret_cast<CUstream>(host_form(handle))) != 0) {
            handle += 0x10;
        }
        *phStream = reinterpret_cast<CUstream>(host_form(handle));
        lasting<Streams>().emplace(*phStream, new_queue()).first->second->counted.emplace("stream");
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
            return queue.capture == CU_STREAM_CAPTURE_STATUS_NONE ? CUDA_SUCCESS
                                                                  : invalidate_captures();
        });
    });
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext* pctx) {
    return stream_entry(__func__, hStream, [&](Queue& queue) { *pctx = queue.context; });
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return entry(__func__, [&] { return finish_stream(hStream); });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int /*flags*/) {
    return event_entry(__func__, hEvent, [&] {
        return enqueue(hStream, [reached = hEvent->reached] { return *reached; });
    });
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
    return stream_entry(__func__, hStream, [&](Queue& queue) { *captureStatus = queue.capture; });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode /*mode*/) {
    return stream_entry(__func__, hStream,
                        [](Queue& queue) { queue.capture = CU_STREAM_CAPTURE_STATUS_ACTIVE; });
}

// The captured work is dropped, and the graph is always null.
CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
    return entry(__func__, [&] {
        return with_queue(hStream, [&](Queue& queue) {
            const bool sound = queue.capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
            queue.capture = CU_STREAM_CAPTURE_STATUS_NONE;
            *phGraph = nullptr;
            return sound ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
        });
    });
}

CUresult cuGraphDestroy(CUgraph /*graph*/) {
    return entry(__func__, [] { return CUDA_SUCCESS; });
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
            hEvent->reached = mark(queue);
            return CUDA_SUCCESS;
        });
    });
}

CUresult cuEventQuery(CUevent hEvent) {
    return event_entry(__func__, hEvent, [&] {
        if (const CUresult refused = check_no_capture()) {
            return refused;
        }
        return *hEvent->reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
    });
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return event_entry(__func__, hEvent, [&] {
        const CUresult refused = check_no_capture();
        if (refused == CUDA_SUCCESS) {
            wait_for(hEvent->reached);
        }
        return refused;
    });
}
