// Giving values to memory that would otherwise show what it last held. Internal.
#pragma once

#include <tenon/storage.h>

namespace tenon {

// While it is set, it is called for each storage that this thread allocates or grows, in a
// recording too, with the place of the first new byte. It is unset during the call.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local void (*fill_new_memory)(
    StorageBody& storage, int64_t start);

}  // namespace tenon
