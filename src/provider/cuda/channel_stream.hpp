#pragma once

#include "ipc/channel/stream.hpp"
#include "provider/cuda/driver.hpp"

namespace umf::cuda {

// Orders a channel's messages by words in registered host memory. Unlike an interprocess event,
// such a word can be set by the host when the peer that should have set it has died.
class ChannelStream final : public ipc::channel::Stream, Pinned {
public:
    umf_result_t enter(CUstream stream);

    Result<Owned<ipc::channel::StreamAccess>> reach(Range memory) override;
    umf_result_t write(Word& word, uint32_t value) override;
    umf_result_t await(Word& word, uint32_t value) override;
    umf_result_t synchronize() override;
    ipc::DeviceWait wait_for_context() override;

private:
    CUstream stream_ = nullptr;
    CUcontext context_ = nullptr;
    ProviderScope scope_;
};

} // namespace umf::cuda
