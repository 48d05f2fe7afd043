#include "ctl/config.hpp"

#include "utils/escape.hpp"
#include "utils/log.hpp"
#include "utils/os/system.hpp"
#include "utils/vector.hpp"

namespace umf::ctl {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\v\f";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kRoot = "umf.";

bool contains(std::string_view text, char character) {
    return text.find(character) != std::string_view::npos;
}

// Takes what comes before the first of `ends`.
std::string_view take_until(std::string_view& text, std::string_view ends) {
    const std::string_view taken(text.data(), std::min(text.find_first_of(ends), text.size()));
    text.remove_prefix(taken.size());
    return taken;
}

// Joins pieces of text into entries. An entry may be broken over lines until it is complete.
class Reader {
public:
    Reader(Syntax syntax, const char* origin, Receiver receive)
        : syntax_(syntax), origin_(origin), receive_(receive) {}

    umf_result_t read(std::string_view text) {
        UMF_TRY(buffer_.resize(text.size() + 1));
        const bool is_file = syntax_ == Syntax::File;
        while (!text.empty()) {
            // Files that were joined have a mark at each seam.
            if (starts_with(text, kByteOrderMark)) {
                text.remove_prefix(kByteOrderMark.size());
            }
            add(take_until(text, is_file ? ";\r\n#" : ";\r\n"));
            if (text.starts_with('#')) {
                take_until(text, "\r\n");
            }
            if (text.starts_with(';') || is_complete()) {
                finish_entry();
            }
            line_ +=
                text.starts_with('\n') || (text.starts_with('\r') && !starts_with(text, "\r\n"));
            text.remove_prefix(std::min<size_t>(text.size(), 1));
        }
        finish_entry();
        return kOk;
    }

private:
    bool is_complete() const { return has_equals_ && buffer_[length_ - 1] != '='; }

    void add(std::string_view piece) {
        std::string_view start = piece;
        do {
            start.remove_prefix(std::min(start.find_first_not_of(kBlanks), start.size()));
        } while (take_prefix(start, kNoBreakSpace));
        // A broken entry must not swallow the one on the next line.
        if (has_equals_ ? contains(piece, '=') : starts_with(start, kRoot)) {
            finish_entry();
        }
        if (length_ == 0) {
            first_line_ = line_;
        }
        has_equals_ |= contains(piece, '=');
        for (piece = start.empty() ? start : piece; !piece.empty(); piece.remove_prefix(1)) {
            buffer_[length_++] = piece.front();
            if (syntax_ == Syntax::File) {
                drop_final_blank();
            }
        }
    }

    void drop_final_blank() {
        if (contains(kBlanks, buffer_[length_ - 1])) {
            --length_;
        } else if (length_ >= 2 && std::string_view(&buffer_[length_ - 2], 2) == kNoBreakSpace) {
            length_ -= 2;
        }
    }

    const char* write_entry(std::string_view entry) {
        const size_t equals = entry.find('=');
        if (contains(entry, '\0')) {
            return "it contains a zero byte";
        }
        if (equals == std::string_view::npos || equals == 0 || equals + 1 == entry.size()) {
            return "an entry has the form path=value";
        }
        if (entry.rfind('=') != equals) {
            return "it has more than one =; put ; or a line end between entries";
        }
        buffer_[equals] = buffer_[entry.size()] = '\0';
        const char* reason = try_write(CTL_QUERY_CONFIG_INPUT, buffer_.data(), &buffer_[equals + 1],
                                       entry.size() - equals, receive_);
        buffer_[equals] = '=';
        return reason;
    }

    void finish_entry() {
        const std::string_view entry(buffer_.data(), std::exchange(length_, 0));
        has_equals_ = false;
        if (const char* reason = entry.empty() ? nullptr : write_entry(entry)) {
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
    Vector<char> buffer_;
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
    const umf_result_t result = Query::write(source, path, value, size, receive);
    if (result == kOk) {
        return nullptr;
    }
    return failure_count() != failures ? last_error_text() : result_text(result);
}

void warn_unusable(const char* origin, std::string_view entry, const char* reason,
                   umf_ctl_query_source_t source) {
    log::Site site(log::Level::Warning, "configuration");
    site.even_without_output = source == CTL_QUERY_CONFIG_INPUT;
    log::write(site, "%s: \"%s\" is ignored: %s", escaped<300>(origin).c_str(),
               escaped<300>(entry).c_str(), escaped<640>(reason).c_str());
}

void apply_config(std::string_view text, Syntax syntax, const char* origin, Receiver receive) {
    if (Reader(syntax, origin, receive).read(text) != kOk) {
        warn_unusable(origin, text, last_error_text());
    }
}

void apply_config_file(const char* path, Receiver receive) {
    if (auto text = read_config(path)) {
        apply_config({text->data(), text->size()}, Syntax::File, path, receive);
    } else {
        warn_unusable("UMF_CONF_FILE", path, last_error_text());
    }
}

} // namespace umf::ctl
