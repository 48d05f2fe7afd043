#include "ctl/query.hpp"

#include "utils/setting_text.hpp"

#include <charconv>
#include <limits>

namespace umf::ctl {
namespace {

constexpr std::string_view kPlaceholder = "{}";
constexpr size_t kLongestText = 4095;

// A C integer literal with no sign, and nothing else. One that is too large gives SIZE_MAX.
std::optional<size_t> read_literal(std::string_view text) {
    int base = text.starts_with('0') ? 8 : 10;
    if (take_word_prefix(text, "0x")) {
        base = 16;
    }
    size_t value = SIZE_MAX;
    const char* end = text.data() + text.size();
    const bool whole = !text.empty() && std::from_chars(text.data(), end, value, base).ptr == end;
    return whole ? std::optional(value) : std::nullopt;
}

template <class Answer>
umf_result_t answer_with_no_arguments(const Answer* answer, ...) {
    va_list none;
    va_start(none, answer);
    const umf_result_t result = (*answer)(none);
    va_end(none);
    return result;
}

} // namespace

umf_result_t parse(const char* text, bool& value) {
    return parse_switch(text).store(&value);
}

umf_result_t parse(const char* text, int& value) {
    std::string_view digits = trimmed(text);
    const bool negative = take_prefix(digits, "-");
    if (!negative) {
        take_prefix(digits, "+");
    }
    const auto magnitude = read_literal(digits);
    if (!magnitude) {
        return fail(kInvalidArgument, "\"%s\" is not a number", text);
    }
    if (*magnitude > static_cast<size_t>(std::numeric_limits<int>::max())) {
        return fail(kInvalidArgument, "%s is out of range", text);
    }
    value = static_cast<int>(*magnitude) * (negative ? -1 : 1);
    return kOk;
}

umf_result_t parse(const char* text, size_t& value) {
    // It differs from a size only where a leading 0 makes it octal.
    if (const auto literal = read_literal(trimmed(text)); literal && *literal != SIZE_MAX) {
        value = *literal;
        return kOk;
    }
    return parse_size(text).store(&value);
}

umf_result_t parse(const char* text, Bytes& value) {
    auto size = parse_size(text);
    UMF_TRY(size);
    value = static_cast<Bytes>(*size);
    return kOk;
}

Query::Query(umf_ctl_query_source_t source, const char* path, void* argument, size_t size,
             umf_ctl_query_type_t kind, va_list rest)
    : source_(source), kind_(kind), path_(path), argument_(argument), size_(size) {
    va_copy(arguments_, rest);
    skip(0);
}

Query::Query(const Query& other)
    : Query(other.source_, other.path_, other.argument_, other.size_, other.kind_,
            other.arguments_) {}

umf_result_t Query::ask(umf_ctl_query_source_t source, const char* path, void* value, size_t size,
                        umf_ctl_query_type_t kind, FunctionRef<umf_result_t(Query&)> answer) {
    const auto with_list = [&](va_list none) {
        Query query(source, path, value, size, kind, none);
        return query.has_placeholder() ? fail(kInvalidPath, "{} has no argument to stand for here")
                                       : answer(query);
    };
    return answer_with_no_arguments(&with_list);
}

void Query::skip(size_t characters) {
    path_ += characters;
    path_ += std::strspn(path_, ".");
}

std::string_view Query::next_component() const {
    return {path_, std::strcspn(path_, ".")};
}

// NOLINTBEGIN(clang-analyzer-valist.Uninitialized): the constructor starts the list.
std::string_view Query::take_word() {
    const std::string_view component = next_component();
    skip(component.size());
    if (component != kPlaceholder) {
        return component;
    }
    const char* word = va_arg(arguments_, const char*);
    return word != nullptr ? word : "";
}

std::optional<size_t> Query::take_index() {
    const std::string_view component = next_component();
    if (component == kPlaceholder) {
        skip(component.size());
        return va_arg(arguments_, size_t);
    }
    const auto index = read_literal(component);
    if (index) {
        skip(component.size());
    }
    return index;
}

std::optional<void*> Query::take_handle() {
    if (next_component() != kPlaceholder) {
        return std::nullopt;
    }
    skip(kPlaceholder.size());
    return va_arg(arguments_, void*);
}
// NOLINTEND(clang-analyzer-valist.Uninitialized)

bool Query::enter(std::string_view components) {
    Query ahead(*this);
    while (!components.empty()) {
        const std::string_view wanted = take(components, components.find('.'));
        const std::string_view word = ahead.take_word();
        if (is_typed() ? !same_word(word, wanted) : word != wanted) {
            return false;
        }
        take(components, 1);
    }
    path_ = ahead.path_;
    va_end(arguments_);
    va_copy(arguments_, ahead.arguments_);
    return true;
}

bool Query::is(std::string_view components) const {
    Query ahead(*this);
    return ahead.enter(components) && *ahead.path_ == '\0';
}

umf_result_t Query::forward(Member member, void* state) const {
    const Query own(*this);
    return member != nullptr
               ? member(state, source_, path_, argument_, size_, kind_, own.arguments_)
               : kInvalidPath;
}

umf_result_t Query::check(umf_ctl_query_type_t kind, size_t size, Fit fit) const {
    if (kind != kind_) {
        const char* access = writes() ? "set" : "run";
        return fail(kInvalidArgument, "the leaf can't be %s", reads() ? "read" : access);
    }
    if (size != 0 && argument_ == nullptr) {
        return fail_null();
    }
    if (size_ < size || (fit == Fit::Exact && size_ != size)) {
        return fail(kInvalidArgument, "the leaf takes %zu bytes, not %zu", size, size_);
    }
    return kOk;
}

umf_result_t Query::read_text(std::string_view text) const {
    UMF_TRY(check(CTL_QUERY_READ, text.size() + 1, Fit::AtLeast));
    *std::copy(text.begin(), text.end(), static_cast<char*>(argument_)) = '\0';
    return kOk;
}

umf_result_t Query::with_terminated_text(FunctionRef<umf_result_t(const char*)> use) const {
    UMF_TRY(check(CTL_QUERY_WRITE, 1, Fit::AtLeast));
    const auto* characters = static_cast<const char*>(argument_);
    const std::string_view given(characters, strnlen(characters, size_));
    Text<kLongestText> text;
    if (!text.assign(given)) {
        return fail(kInvalidArgument, "a text value has at most %zu characters", kLongestText);
    }
    return use(text.c_str());
}

} // namespace umf::ctl
