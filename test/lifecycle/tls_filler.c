/* Each loaded copy of this library takes a word of the process's spare static TLS. */
static __thread long word __attribute__((tls_model("initial-exec")));

long* filler_word(void) {
    return &word;
}
