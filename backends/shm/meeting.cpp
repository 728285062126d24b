#include "meeting.h"

#include <algorithm>
#include <string>

#include "base/error.h"

namespace fairlead::shm {
namespace {

struct Card {
  Whereabouts segment;
  RemoteMemory::Proof memory;
};

class Gathering {
 public:
  Gathering(const fairlead_job& job, std::size_t segment_bytes)
      : job_(job),
        size_(static_cast<std::size_t>(job.node_size)),
        place_(std::find(job.node_members, job.node_members + size_, job.rank) - job.node_members),
        bytes_(segment_bytes),
        cards_(size_),
        neighbours_(size_),
        attached_(size_ * size_) {}

  Meeting hold() {
    std::string failure;
    try {
      own_ = Segment::create(bytes_);
    } catch (const Error& error) {
      failure = error.what();
    }
    const Card card{own_ ? own_->whereabouts() : Whereabouts{}, RemoteMemory::own_proof()};
    job_.gather_on_node(job_.context, &card, sizeof card, cards_.data());
    attach_round();
    if (find_strangers()) {
      std::optional<Segment::Name> name;
      if (own_) name.emplace(*own_);
      attach_round();  // After the first, every name exists.
      attach_round();
    }
    if (const auto strangers = find_strangers(); strangers && strangers->first == place_) warn_of(strangers->second);
    if (!own_) throw Error(failure);
    return conclude();
  }

 private:
  bool takes_part(std::size_t place) const { return cards_[place].segment.nonce != 0; }
  bool are_joined(std::size_t a, std::size_t b) const { return attached_[a * size_ + b] && attached_[b * size_ + a]; }

  void attach_round() {
    std::vector<char> mine(size_);
    for (std::size_t place = 0; place < size_ && own_; ++place) {
      if (place != place_ && takes_part(place) && !neighbours_[place]) {
        if (auto segment = Segment::attach(cards_[place].segment, bytes_)) {
          neighbours_[place] = {std::move(*segment), RemoteMemory(cards_[place].memory)};
        }
      }
      mine[place] = static_cast<char>(neighbours_[place].has_value());
    }
    job_.gather_on_node(job_.context, mine.data(), size_, attached_.data());
  }

  /// The first two ranks that have segments but cannot both see the other's.
  std::optional<std::pair<std::size_t, std::size_t>> find_strangers() const {
    for (std::size_t a = 0; a < size_; ++a) {
      for (std::size_t b = a + 1; b < size_; ++b) {
        if (takes_part(a) && takes_part(b) && !are_joined(a, b)) return std::pair(a, b);
      }
    }
    return std::nullopt;
  }

  void warn_of(std::size_t place) const {
    const std::string text = concat("rank ", job_.node_members[place], " is on this node, but shares no ", kFolder,
                                    " with this rank; going without shm between such ranks");
    job_.warn(job_.context, text.c_str());
  }

  Meeting conclude() {
    std::optional<std::size_t> watched;
    for (std::size_t step = 1; step < size_; ++step) {
      const std::size_t place = (place_ + step) % size_;
      if (!are_joined(place_, place)) {
        neighbours_[place].reset();
      } else if (watched) {
        neighbours_[place]->segment.drop_descriptor();
      } else {
        watched = place;
      }
    }
    return {place_, std::move(*own_), std::move(neighbours_), watched};
  }

  const fairlead_job& job_;
  std::size_t size_;
  std::size_t place_;
  std::size_t bytes_;
  std::optional<Segment> own_;
  std::vector<Card> cards_;
  std::vector<std::optional<Neighbour>> neighbours_;
  std::vector<char> attached_;  ///< Row A, column B: A has attached B's segment.
};

}  // namespace

Meeting meet(const fairlead_job& job, const Geometry& geometry) {
  return Gathering(job, geometry.segment_bytes()).hold();
}

}  // namespace fairlead::shm
