#include "ctl/config.hpp"

#include "ctl/defaults.hpp"
#include "utils/os/system.hpp"
#include "utils/setting_text.hpp"
#include "utils/vector.hpp"

namespace umf::ctl {
namespace {

// Joins pieces of text into entries. An entry may be broken over lines until it is complete.
class Reader {
public:
    Reader(Syntax syntax, const char* origin, Receiver receive)
        : syntax_(syntax), origin_(origin), receive_(receive) {}

    umf_result_t read(std::string_view text) {
        UMF_TRY(joined_.resize(text.size()));
        UMF_TRY(terminated_.resize(text.size() + 2));
        const bool is_file = syntax_ == Syntax::File;
        while (!text.empty()) {
            add(trimmed(take_entry(text, is_file ? ";\r\n#" : ";\r\n")));
            if (text.starts_with('#')) {
                take(text, text.find_first_of("\r\n"));
            }
            if (text.starts_with(';') || is_complete()) {
                finish_entry();
            }
            line_ +=
                text.starts_with('\n') || (text.starts_with('\r') && !starts_with(text, "\r\n"));
            take(text, 1);
        }
        finish_entry();
        return kOk;
    }

private:
    bool is_complete() const { return has_equals_ && joined_[length_ - 1] != '='; }

    void add(std::string_view piece) {
        // A broken entry must not swallow the one on the next line.
        if (std::string_view start = bare_name(piece); take_word_prefix(start, "umf.")
                                                           ? !has_equals_ || contains(start, '=')
                                                           : has_equals_ && contains(start, '=')) {
            finish_entry();
        }
        if (length_ == 0) {
            first_line_ = line_;
        }
        has_equals_ |= contains(piece, '=');
        std::copy(piece.begin(), piece.end(), joined_.begin() + length_);
        length_ += piece.size();
    }

    const char* write(std::string_view path, std::string_view value, Receiver receive) {
        char* end = terminated_.data();
        while (!path.empty()) {
            const std::string_view component = bare_name(take(path, path.find('.')));
            end = std::copy(component.begin(), component.end(), end);
            if (take_prefix(path, ".")) {
                *end++ = '.';
            }
        }
        *end++ = '\0';
        *std::copy(value.begin(), value.end(), end) = '\0';
        return try_write(CTL_QUERY_CONFIG_INPUT, terminated_.data(), end, value.size() + 1,
                         receive);
    }

    // A cap is stored even without its value, so that its provider is refused.
    void write_if_cap(std::string_view path) {
        write(path, "", [&](Query& query) {
            Query key(query);
            return key.enter("umf.provider.default") && is_cap(key.rest()) ? receive_(query) : kOk;
        });
    }

    static const char* fault_of(std::string_view entry, const EntrySplitter::Parts& parts) {
        if (contains(entry, '\0')) {
            return "it contains a zero byte";
        }
        if (parts.name.empty() || parts.value.empty()) {
            return "an entry has the form path=value";
        }
        if (!parts.quoted && contains(parts.value, '=')) {
            return "it has more than one =; put ; or a line end between entries, or quote the "
                   "value";
        }
        return parts.fault;
    }

    void finish_entry() {
        const std::string_view entry(joined_.data(), std::exchange(length_, 0));
        has_equals_ = false;
        const EntrySplitter::Parts parts = splitter_.split(entry, '=');
        if (bare_name(entry).empty()) {
            return;
        }
        const char* reason = fault_of(entry, parts);
        if (reason == nullptr) {
            reason = write(parts.name, parts.value, receive_);
        } else {
            write_if_cap(parts.name);
        }
        if (reason != nullptr) {
            Text<300> place;
            place.append("%.256s", origin_);
            if (syntax_ == Syntax::File) {
                place.append(":%zu", first_line_);
            }
            warn_unusable(place.c_str(), entry, reason);
        }
    }

    Syntax syntax_;
    const char* origin_;
    Receiver receive_;
    EntrySplitter splitter_;
    Vector<char> joined_;
    // The path and the value of the entry that is being written.
    Vector<char> terminated_;
    size_t length_ = 0;
    bool has_equals_ = false;
    size_t line_ = 1;
    size_t first_line_ = 1;
};

Result<Vector<char>> read_config(const char* path) {
    constexpr size_t kStep = 16384;
    auto file = os::open_for_reading(path);
    UMF_TRY(file);
    Vector<char> text;
    for (size_t added = kStep; added != 0;) {
        const size_t length = text.size();
        if (length > kLargestConfig) {
            return fail(kInvalidArgument, "it is larger than 1 MiB");
        }
        UMF_TRY(text.resize(length + kStep));
        UMF_TRY(os::read_some(*file, &text[length], kStep).store(&added));
        UMF_TRY(text.resize(length + added));
    }
    const std::string_view view(text.data(), text.size());
    if (starts_with(view, "\xFF\xFE") || starts_with(view, "\xFE\xFF")) {
        return fail(kInvalidArgument, "it is in UTF-16; save it as UTF-8");
    }
    return text;
}

} // namespace

const char* try_write(umf_ctl_query_source_t source, const char* path, void* value, size_t size,
                      Receiver receive) {
    const unsigned failures = failure_count();
    const umf_result_t result = Query::ask(source, path, value, size, CTL_QUERY_WRITE, receive);
    if (result == kOk) {
        return nullptr;
    }
    return failure_count() != failures ? last_error_text() : result_text(result);
}

void apply_config(std::string_view text, Syntax syntax, const char* origin, Receiver receive) {
    if (Reader(syntax, origin, receive).read(text) != kOk) {
        warn_unusable(origin, text, last_error_text());
    }
}

void apply_config_file(std::string_view path, Receiver receive) {
    const Text<4096> terminated(path);
    if (auto text = read_config(terminated.c_str())) {
        apply_config({text->data(), text->size()}, Syntax::File, terminated.c_str(), receive);
    } else {
        warn_unusable("UMF_CONF_FILE", path, last_error_text());
    }
}

} // namespace umf::ctl
