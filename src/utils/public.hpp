#pragma once

// On the definition of a public function outside src/api, where symbols are hidden by default.
#ifdef _WIN32
#define UMF_PUBLIC
#else
#define UMF_PUBLIC __attribute__((visibility("default")))
#endif
