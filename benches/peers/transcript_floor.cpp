// What a transcript costs when it is read by index, without mapping the file: a sketch, not a parser.
// Each thread copies 256 KiB at a time into an aligned buffer. One pass over 64-byte masks validates
// UTF-8 and lists the brackets and colons outside strings. A second walks that list, and looks back
// from a colon at its key only at the depths that matter. It counts what transcript_peer.cpp counts,
// but for bytes. It checks balance and control bytes, not grammar, and expects compact lines.
// simdjson is used only for UTF-8.
#include <fcntl.h>
#include <immintrin.h>
#include <simdjson.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>

constexpr size_t CHUNK = 256 << 10, LONGEST_LINE = 16 << 20;
static std::atomic<uint64_t> next_chunk, calls, failures, tokens, damaged;

struct Block {
  __m256i low, high;
  template <class Test> uint64_t where(Test test) const {
    return uint32_t(_mm256_movemask_epi8(test(low))) | uint64_t(_mm256_movemask_epi8(test(high))) << 32;
  }
};
static __m256i is(__m256i bytes, char byte) { return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)); }

static uint32_t* index_marks(const char* text, size_t len, uint32_t* marks) {
  constexpr uint64_t ODD = 0xAAAAAAAAAAAAAAAA;
  uint64_t first_is_escaped = 0, in_string = 0, controls = 0;
  for (size_t at = 0; at < len; at += 64) {
    Block block{_mm256_loadu_si256((__m256i*)(text + at)), _mm256_loadu_si256((__m256i*)(text + at + 32))};
    uint64_t backslashes = block.where([](auto b) { return is(b, '\\'); }) & ~first_is_escaped;
    uint64_t codes = ((backslashes << 1 | ODD) - backslashes) ^ ODD;
    uint64_t quotes = block.where([](auto b) { return is(b, '"'); }) & ~(codes ^ (backslashes | first_is_escaped));
    first_is_escaped = (codes & backslashes) >> 63;
    uint64_t low = block.where([](auto b) { return _mm256_cmpeq_epi8(_mm256_min_epu8(b, _mm256_set1_epi8(31)), b); });
    if (in_string && !quotes) {
      controls |= low;
      continue;
    }
    for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
    uint64_t inside = quotes ^ in_string;
    in_string = int64_t(inside) >> 63;
    controls |= low & inside;
    uint64_t found = ~inside & block.where([](auto b) {
      auto folded = b | _mm256_set1_epi8(32);
      return is(b, ':') | is(folded, '{') | is(folded, '}');
    });
    uint32_t *out = marks, *end = marks + _mm_popcnt_u64(found);
    do {
      for (int i = 0; i < 4; i++, found = _blsr_u64(found)) *out++ = at + _tzcnt_u64(found);
    } while (out < end);
    marks = end;
  }
  damaged += controls != 0 || in_string;
  return marks;
}

template <size_t N> static bool after(const char* colon, const char (&key)[N]) { return !memcmp(colon - (N - 1), key, N - 1); }

static void walk(const char* text, const uint32_t* mark, const uint32_t* end) {
  enum { OTHER, MESSAGE, USAGE, CONTENT } inside = OTHER;
  uint64_t depth = 0, own_calls = 0, own_failures = 0, own_tokens = 0;
  for (; mark < end; mark++) {
    const char* at = text + *mark;
    if (*at != ':') depth += *at & 2 ? 1 : -1;
    else if (depth == 1) inside = after(at, "\"message\"") ? MESSAGE : OTHER;
    else if (inside == OTHER) continue;
    else if (depth == 2) inside = after(at, "\"usage\"") ? USAGE : after(at, "\"content\"") ? CONTENT : MESSAGE;
    else if (depth == 3 && inside == USAGE) {
      uint64_t count = 0;
      while (uint8_t(*++at - '0') < 10) count = count * 10 + *at - '0';
      own_tokens += count;
    } else if (depth == 4 && inside == CONTENT) {
      own_calls += after(at, "\"name\"");
      own_failures += after(at, "\"is_error\"") && at[1] == 't';
    }
  }
  calls += own_calls, failures += own_failures, tokens += own_tokens, damaged += depth != 0;
}

static void work(int file) {
  auto buffer = (char*)aligned_alloc(4096, CHUNK + LONGEST_LINE + 8192) + 4096;
  auto marks = new uint32_t[CHUNK + LONGEST_LINE];
  for (ssize_t offset, len; (len = pread(file, buffer, CHUNK, offset = next_chunk++ * CHUNK)) > 0;) {
    char* start = offset ? (char*)memchr(buffer, '\n', len) : buffer;
    if (!start) continue;
    char* end = nullptr;
    for (ssize_t more; !end; len += more) {
      more = pread(file, buffer + len, 8192, offset + len);
      end = more ? (char*)memchr(buffer + len, '\n', more) : buffer + len;
    }
    memset(end, ' ', 64);
    damaged += !simdjson::validate_utf8(start, end - start);
    walk(start, marks, index_marks(start, end - start, marks));
  }
}

int main(int, char** arguments) {
  int file = open(arguments[1], O_RDONLY);
  std::thread other(work, file);
  work(file), other.join();
  printf("%lu calls, %lu failures, %lu tokens, %lu damaged\n", +calls, +failures, +tokens, +damaged);
}
