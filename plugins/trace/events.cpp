#include "events.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/words.h"

namespace fairlead::trace {
namespace {

/// It is followed by the host's name, the functions' names with commas between, and the calls.
struct PackedHeader {
  std::uint64_t host_bytes;
  std::uint64_t names_bytes;
  std::uint64_t calls_dropped;
};

template <typename T>
std::string_view bytes_of(const T* items, std::size_t count) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

std::string_view take_bytes(std::string_view& packed, std::size_t bytes) {
  if (bytes > packed.size()) throw Error("a rank's timeline is damaged");
  const std::string_view taken = packed.substr(0, bytes);
  packed.remove_prefix(bytes);
  return taken;
}

template <typename T>
T take(std::string_view& packed) {
  T item;
  take_bytes(packed, sizeof item).copy(reinterpret_cast<char*>(&item), sizeof item);
  return item;
}

/// Names need not be UTF-8, so all but printable ASCII is replaced.
std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') json += '\\';
    json += letter >= ' ' && letter <= '~' ? letter : '?';
  }
  return json + '"';
}

std::int64_t nanoseconds_of(Seconds time) { return std::max(std::llround(time.count() * 1e9), 0LL); }

std::string microseconds(std::int64_t nanoseconds) {
  return concat(nanoseconds / 1000, ".", std::to_string(1000 + nanoseconds % 1000).substr(1));
}

class EventWriter {
 public:
  EventWriter(const JobRecord& job, const report::TextSink& write) : job_(job), write_(write), last_id_(job.ranks) {}

  void add_rank(int rank, std::string_view packed) {
    const auto header = take<PackedHeader>(packed);
    const std::string_view host = take_bytes(packed, header.host_bytes);
    std::vector<std::string> functions = split(take_bytes(packed, header.names_bytes), ",");
    std::ranges::transform(functions, functions.begin(), json_string);
    process_ = rank + 1;  // To Perfetto, 0 is the idle task.
    threads_.clear();
    const std::string ending = job_.ended_by.empty() ? "" : concat(", ended by ", job_.ended_by);
    add_name("process_name", process_, concat("rank ", rank, " on ", host, ending));
    add_event(R"("process_sort_index")", "M", process_, concat(R"("args":{"sort_index":)", rank, "}"));
    for (bool is_first = true; !packed.empty(); is_first = false) {
      const auto call = take<TimedCall>(packed);
      if (is_first && header.calls_dropped != 0) {
        add_event(json_string(concat(header.calls_dropped, " earlier calls not kept; see FAIRLEAD_TRACE_CALLS")), "i",
                  id_of(call.thread), concat(R"("s":"t","ts":)", microseconds(nanoseconds_of(call.start))));
      }
      add_call(functions.at(call.function), call);
    }
  }

  void finish() {
    write_(concat(text_, "\n", R"(],"otherData":{"format":1,"job":)", json_string(job_.id), R"(,"program":)",
                  json_string(job_.program), R"(,"ended_by":)", json_string(job_.ended_by), "}}\n"));
  }

 private:
  static constexpr std::size_t kPieceBytes = 1 << 20;

  void add_event(std::string_view name, std::string_view phase, int thread, std::string_view rest) {
    text_ += concat(separator_, R"({"name":)", name, R"(,"ph":")", phase, R"(","pid":)", process_, R"(,"tid":)", thread,
                    ",", rest, "}");
    separator_ = ",\n";
    if (text_.size() < kPieceBytes) return;
    write_(text_);
    text_.clear();
  }

  void add_name(std::string_view kind, int thread, std::string_view name) {
    add_event(json_string(kind), "M", thread, concat(R"("args":{"name":)", json_string(name), "}"));
  }

  /// As in an operating system, no two threads have one id, and a process has that of its first.
  int id_of(std::uint16_t thread) {
    const auto [place, is_new] = threads_.try_emplace(thread, process_);
    if (is_new && thread != 0) place->second = ++last_id_;
    if (is_new) add_name("thread_name", place->second, concat("thread ", thread));
    return place->second;
  }

  void add_call(std::string_view name, const TimedCall& call) {
    std::vector<std::string> arguments;
    if (call.peer >= 0) arguments.push_back(concat(R"("peer":)", call.peer));
    if (call.tag >= 0) arguments.push_back(concat(R"("tag":)", call.tag));
    if (call.late_sender >= 0) arguments.push_back(concat(R"("late_sender":)", call.late_sender));
    // Both ends are rounded, rather than the length, so that neighbours never overlap.
    const std::int64_t start = nanoseconds_of(call.start);
    std::string rest = concat(R"("ts":)", microseconds(start), R"(,"dur":)",
                              microseconds(nanoseconds_of(call.start + call.time) - start));
    if (!arguments.empty()) rest += concat(R"(,"args":{)", join(arguments, ","), "}");
    add_event(name, "X", id_of(call.thread), rest);
  }

  const JobRecord& job_;
  const report::TextSink& write_;
  std::string text_ = R"({"traceEvents":[)";
  const char* separator_ = "\n";
  int process_ = 0;
  int last_id_;
  std::map<std::uint16_t, int> threads_;
};

}  // namespace

std::string pack(const RankRecord& record) {
  const Timeline& timeline = record.timeline;
  std::vector<std::string> called(timeline.functions.size(), "-");
  for (const TimedCall& call : timeline.calls) called.at(call.function) = timeline.functions[call.function];
  const std::string names = join(called, ",");
  const PackedHeader header{record.host.size(), names.size(), timeline.calls_dropped};
  return concat(bytes_of(&header, 1), record.host, names, bytes_of(timeline.calls.data(), timeline.calls.size()));
}

void write_events(const JobRecord& job, const std::vector<std::string>& timelines, const report::TextSink& write) {
  EventWriter writer(job, write);
  for (std::size_t rank = 0; rank < timelines.size(); ++rank) {
    if (!timelines[rank].empty()) writer.add_rank(static_cast<int>(rank), timelines[rank]);
  }
  writer.finish();
}

}  // namespace fairlead::trace
