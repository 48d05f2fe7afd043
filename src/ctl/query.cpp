#include "ctl/query.hpp"

#include "utils/escape.hpp"
#include "utils/log.hpp"
#include "utils/os/system.hpp"
#include "utils/text.hpp"

#include <cerrno>
#include <cstdlib>
#include <limits>

namespace umf::ctl {
namespace {

constexpr std::string_view kPlaceholder = "{}";
constexpr size_t kLongestText = 4095;

struct Literal {
    unsigned long long magnitude = 0;
    bool negative = false;
    bool overflows = false;
    // NULL if the text starts with no number.
    const char* end = nullptr;
};

bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

Literal read_literal(const char* text, int base = 0) {
    Literal literal;
    text += std::strspn(text, " \t");
    literal.negative = *text == '-';
    text += *text == '-' || *text == '+' ? 1 : 0;
    if (is_digit(*text)) {
        const os::KeepLastError kept;
        char* end = nullptr;
        errno = 0;
        literal.magnitude = std::strtoull(text, &end, base);
        literal.overflows = errno == ERANGE;
        literal.end = end;
    }
    return literal;
}

umf_result_t check_literal(const char* text, const Literal& literal, bool is_signed,
                           unsigned long long largest) {
    if (literal.end == nullptr) {
        return fail(kInvalidArgument, "\"%s\" is not a number", text);
    }
    if (literal.overflows || literal.magnitude > largest || (literal.negative && !is_signed)) {
        return fail(kInvalidArgument, "%s is out of range", text);
    }
    return kOk;
}

// The contract ignores what follows an integer, though whoever wrote 64KiB did not mean 64. A
// default is parsed anew for each object, so standard error gets only the first such warning.
void warn_of_ignored_end(const char* text, const Literal& literal) {
    static constinit std::atomic<bool> warned{false};
    if (literal.end != nullptr && literal.end[std::strspn(literal.end, " \t")] != '\0') {
        log::Site site(log::Level::Warning, "configuration");
        site.even_without_output = !warned.exchange(true);
        log::write(site, "\"%s\" is read as %s%llu; write an integer with no unit or separator",
                   escaped<80>(text).c_str(), literal.negative ? "-" : "", literal.magnitude);
    }
}

// The power of two that a unit stands for.
std::optional<unsigned> shift_of(std::string_view unit) {
    unit.remove_prefix(std::min(unit.find_first_not_of(' '), unit.size()));
    unit.remove_suffix(unit.size() - (unit.find_last_not_of(' ') + 1));
    if (unit.empty() || unit == "B") {
        return 0;
    }
    const size_t letter = std::string_view("KMGTkmgt").find(unit.front());
    unit.remove_prefix(1);
    if (letter == std::string_view::npos || !(unit.empty() || unit == "iB")) {
        return std::nullopt;
    }
    return static_cast<unsigned>(letter % 4 + 1) * 10;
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
    if (*text == '\0' || std::strchr("yY1nN0", *text) == nullptr) {
        return fail(kInvalidArgument, "\"%s\" is none of yes, no, 1 and 0", text);
    }
    value = std::strchr("yY1", *text) != nullptr;
    return kOk;
}

umf_result_t parse(const char* text, int& value) {
    const Literal literal = read_literal(text);
    UMF_TRY(check_literal(text, literal, true, std::numeric_limits<int>::max()));
    warn_of_ignored_end(text, literal);
    value = static_cast<int>(literal.magnitude) * (literal.negative ? -1 : 1);
    return kOk;
}

umf_result_t parse(const char* text, size_t& value) {
    const Literal literal = read_literal(text);
    UMF_TRY(check_literal(text, literal, false, SIZE_MAX));
    warn_of_ignored_end(text, literal);
    value = literal.magnitude;
    return kOk;
}

umf_result_t parse(const char* text, Bytes& value) {
    const Literal literal = read_literal(text, std::strstr(text, "0x") != nullptr ? 16 : 10);
    const auto shift = literal.end != nullptr ? shift_of(literal.end) : std::nullopt;
    if (!shift) {
        return fail(kInvalidArgument,
                    "\"%s\" is not a size; write a whole number of bytes, KiB, MiB, GiB or TiB",
                    text);
    }
    UMF_TRY(check_literal(text, literal, false, SIZE_MAX >> *shift));
    value = static_cast<Bytes>(literal.magnitude << *shift);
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

Query& Query::operator=(const Query& other) {
    if (this != &other) {
        source_ = other.source_;
        kind_ = other.kind_;
        path_ = other.path_;
        argument_ = other.argument_;
        size_ = other.size_;
        va_end(arguments_);
        va_copy(arguments_, other.arguments_);
    }
    return *this;
}

umf_result_t Query::write(umf_ctl_query_source_t source, const char* path, void* value, size_t size,
                          FunctionRef<umf_result_t(Query&)> answer) {
    const auto with_list = [&](va_list none) {
        Query query(source, path, value, size, CTL_QUERY_WRITE, none);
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
    const Literal literal = read_literal(path_);
    if (!is_digit(*path_) || literal.end != path_ + component.size()) {
        return std::nullopt;
    }
    skip(component.size());
    return literal.magnitude;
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
        const size_t length = std::min(components.find('.'), components.size());
        if (ahead.take_word() != std::string_view(components.data(), length)) {
            return false;
        }
        components.remove_prefix(std::min(length + 1, components.size()));
    }
    *this = ahead;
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

umf_result_t Query::with_text(bool ends_at_comma,
                              FunctionRef<umf_result_t(const char*)> use) const {
    UMF_TRY(check(CTL_QUERY_WRITE, 1, Fit::AtLeast));
    const auto* characters = static_cast<const char*>(argument_);
    const std::string_view given(characters, strnlen(characters, size_));
    Text<kLongestText> text;
    if (!text.assign(given)) {
        return fail(kInvalidArgument, "a text value has at most %zu characters", kLongestText);
    }
    if (ends_at_comma) {
        text.cut_to(given.find(','));
    }
    return use(text.c_str());
}

} // namespace umf::ctl
