#include "rgp/isa/wave_walk.h"

namespace rackgauge::rgp {
namespace {

// This many steps are held back, for later tokens to correct and for looking ahead.
constexpr size_t kHeldSteps = 48;
// A wave is given up if this many steps wait for an address or a class.
constexpr size_t kMostWaitingSteps = 4096;
constexpr unsigned kMostNestedChoices = 2;

constexpr int kMatch = 2 * kHeldSteps;

// How well `steps` fit the code from `line` on: kMatch for each that does, less 1 for each that needs an instruction to
// have been passed over. Steps beyond a place where it cannot look further count as fitting.
int fit(const Line* line, std::span<const Step> steps, unsigned choices = kMostNestedChoices) {
  int score = 0;
  for (; !steps.empty() && line != nullptr; steps = steps.subspan(1)) {
    const Issued kind = steps.front().kind;
    const Behaviour& behaviour = line->behaviour;
    if (behaviour.role == Role::kMayBeSilent && kind != Issued::kBarrier) {
      if (choices == 0) break;
      const int with_token = kind == Issued::kImmediate ? kMatch + fit(line->next, steps.subspan(1), choices - 1) : 0;
      return score + std::max(with_token, fit(line->next, steps, choices - 1));
    }
    if (!behaviour.takes(kind)) return score;
    if (kind == Issued::kJump || behaviour.role == Role::kBarrier) break;
    score += kMatch - (kind == Issued::kImmediate && behaviour.unit != kind ? 1 : 0);
    line = kind == Issued::kBranchTaken ? line->target : line->next;
  }
  return score + kMatch * static_cast<int>(steps.size());
}

void add_step(LineTally& tally, const Step& step, Cycle& busy_until) {
  ++tally.hits;
  tally.latency += step.duration;
  tally.stall += step.stall;
  tally.idle += step.start - std::min(step.start, busy_until);
  busy_until = std::max(busy_until, step.end());
}

// An empty kernel leaves no token on RDNA. Its one word is known, so no disassembler is needed to tell.
bool is_only_endpgm(const CodePlace& entry) {
  constexpr uint32_t kGfx10Endpgm = 0xbf810000;
  constexpr uint32_t kGfx11Endpgm = 0xbfb00000;
  const CodeSection* const section = entry.image->section_at(entry.address);
  const uint32_t word = section == nullptr ? 0 : u32(section->bytes, entry.address - section->address);
  return word == kGfx10Endpgm || word == kGfx11Endpgm;
}

}  // namespace

void WaveWalk::begin(Cycle now, const EngineEvent& dispatch) {
  busy_until_ = now;
  program_address_ = gpu_address(dispatch.address);
  is_wave64_ = dispatch.shape.wave_size == 64;
  stop_.reset();
  if (dispatch.id.kind != EventKind::kDispatch) return stop({Obstacle::kGraphics});
  kernel_ = context_.kernels.kernel_of(dispatch);
  if (kernel_ == nullptr) return stop({Obstacle::kLimit});
  if (const auto* const why = std::get_if<Stop>(&kernel_->entry)) stop(*why);
}

void WaveWalk::end(Cycle now) {
  if (!end_) end_ = now;
}

void WaveWalk::stop(Stop why) {
  if (!stop_) stop_ = why;
}

void WaveWalk::add_address(uint64_t address) {
  if (addresses_.size() < kMostWaitingSteps) addresses_.push_back(gpu_address(address));
}

std::vector<InstructionSlice> WaveWalk::close() {
  // Every shader engine names a traced unit, but only some record its instructions.
  const bool may_be_silent = context_.generation != Generation::kGfx9 && !stop_ && end_;
  if (!steps_.empty() || (may_be_silent && is_only_endpgm(std::get<CodePlace>(kernel_->entry)))) {
    if (!end_) stop({Obstacle::kUnfinished});
    if (!stop_) finish();
    const bool misfits =
        stop_ && (stop_->obstacle == Obstacle::kMismatch || stop_->obstacle == Obstacle::kUnknownInstruction);
    if (misfits && line_ != nullptr && line_->function->is_for_other_gpu) stop_ = {Obstacle::kOtherGpu};
    stop_ ? context_.kernels.leave_out(kernel_, *stop_) : context_.kernels.add_wave(*kernel_, tallies_);
  }
  if (stop_) slices_.clear();
  for (const LineTally& tally : tallies_) places_[tally.line->id] = 0;
  for (AccessQueue& queue : queues_) queue.pending = 0;
  tallies_.clear();
  steps_.clear();
  addresses_.clear();
  walk_at_ = kBatch;
  older_steps_ = 0;
  kernel_ = nullptr;
  line_ = nullptr;
  is_at_end_ = false;
  end_.reset();
  stop_ = {Obstacle::kUnknownStart};
  return std::exchange(slices_, {});
}

void WaveWalk::walk_older_steps() {
  walk(steps_.size() - kHeldSteps);
  if (steps_.size() > kMostWaitingSteps) stop({Obstacle::kLostTokens});
  walk_at_ = steps_.size() + kBatch;
}

// Takes about `limit` steps off the list, or those before one that must wait. A stopped wave only forgets them.
void WaveWalk::walk(size_t limit) {
  if (!stop_ && line_ == nullptr) go_to(std::get<CodePlace>(kernel_->entry));
  size_t at = 0;
  while (!stop_ && at < limit) {
    if (context_.slices_left == 0) at = repeat_plain_lines(at, limit);
    if (at == limit || must_wait(steps_[at])) break;
    at += take_step(std::span(steps_).subspan(at, std::min(kHeldSteps, steps_.size() - at)));
  }
  if (stop_) at = limit;
  steps_.erase(steps_.begin(), steps_.begin() + static_cast<ptrdiff_t>(at));
  older_steps_ += at;
}

// The hot path, for plain lines in the order in which the wave first ran them. Their tallies are then neighbours, and
// no store has to wait for a look-up. Returns the first step that it leaves.
size_t WaveWalk::repeat_plain_lines(size_t at, size_t limit) {
  const Line* line = line_;
  if (places_[line->id] == 0) return at;
  const Step* const steps = steps_.data();
  LineTally* const end = tallies_.data() + tallies_.size();
  Cycle busy_until = busy_until_;
  for (LineTally* tally = &tallies_[places_[line->id] - 1];
       at < limit && tally != end && tally->line == line && line->behaviour.role == Role::kPlain &&
       line->behaviour.takes(steps[at].kind);
       ++tally, ++at) {
    add_step(*tally, steps[at], busy_until);
    line = line->next;
  }
  line_ = line;
  busy_until_ = busy_until;
  return at;
}

bool WaveWalk::must_wait(const Step& step) const {
  return step.kind == Issued::kNothing ||
         ((step.kind == Issued::kJump || step.kind == Issued::kResume) && addresses_.empty());
}

// Gives the first of `steps` to the next line, and returns how many steps that line took.
size_t WaveWalk::take_step(std::span<Step> steps) {
  const Line& line = *line_;
  const Step& step = steps.front();
  if (step.kind == Issued::kResume) {
    jump();
    return 1;
  }
  if (line.behaviour.role == Role::kMayBeSilent && step.kind != Issued::kBarrier && !has_token(line, steps)) {
    pass_without_token(steps.front());
    return 0;
  }
  if (!line.behaviour.takes(step.kind)) {
    if (swap_neighbours(steps)) return 0;
    stop({line.behaviour.role == Role::kUndecoded ? Obstacle::kUnknownInstruction : Obstacle::kMismatch, line.address});
    return 0;
  }
  LineTally& tally = count(line, step);
  line_ = line.next;
  if (step.kind == Issued::kJump) {
    jump();
  } else if (step.kind == Issued::kBranchTaken) {
    line_ = line.target;
    if (line_ == nullptr) go_to({line.function->image, branch_target(line)});
  } else if (line.behaviour.role == Role::kAccess) {
    track_access(line);
  } else if (line.behaviour.role == Role::kWait) {
    track_wait(line, step, tally);
  } else if (line.behaviour.role == Role::kEnd) {
    is_at_end_ = true;
    line_ = &line.function->lines.back();
  } else if (line.behaviour.role == Role::kBarrier && step.kind == Issued::kMessage && steps.size() > 1 &&
             steps[1].kind == Issued::kImmediate &&
             kMatch + fit(line.next, steps.subspan(2)) >= fit(line.next, steps.subspan(1))) {
    // gfx9 reports a barrier when the wave reaches it, and again when the wave leaves.
    --count(line, steps[1]).hits;
    return 2;
  }
  return 1;
}

// Only the steps after an immediate tell whether it is this line's. If they do not, AMD's decoder gives a barrier none.
bool WaveWalk::has_token(const Line& line, std::span<const Step> steps) {
  const int preference = line.behaviour.unit == Issued::kBarrier ? 0 : 1;
  return steps.front().kind == Issued::kImmediate &&
         kMatch + preference + fit(line.next, steps.subspan(1)) > fit(line.next, steps);
}

// The line lasts until the next step. If that leaves it no time, it takes a cycle of that step, as in AMD's decoder.
void WaveWalk::pass_without_token(Step& next) {
  if (next.start == busy_until_ && next.duration > 1) {
    ++next.start;
    next.stall = std::min(next.stall, --next.duration);
  }
  count(*line_, {busy_until_, next.start - std::min(next.start, busy_until_)});
  line_ = line_->next;
  // No compiler puts many of them in a row, and refusing that bounds the work for each step.
  const Line* ahead = line_;
  for (unsigned count = 0; count < kMostNestedChoices && ahead->behaviour.role == Role::kMayBeSilent; ++count)
    ahead = ahead->next;
  if (ahead->behaviour.role == Role::kMayBeSilent) stop({Obstacle::kMismatch, line_->address});
}

// gfx9 may report two neighbours in the wrong order.
bool WaveWalk::swap_neighbours(std::span<Step> steps) const {
  if (context_.generation != Generation::kGfx9 || steps.size() < 2 || !line_->behaviour.takes(steps[1].kind) ||
      !line_->next->behaviour.takes(steps[0].kind)) {
    return false;
  }
  std::swap(steps[0], steps[1]);
  return true;
}

void WaveWalk::jump() {
  const uint64_t address = addresses_.front();
  addresses_.pop_front();
  const CodePlace& entry = std::get<CodePlace>(kernel_->entry);
  const CodePlace in_own_code{entry.image, address - program_address_ + entry.address};
  if (entry.image->section_at(in_own_code.address) != nullptr) return go_to(in_own_code);
  const std::optional<CodePlace> place = context_.kernels.code().place_of(address);
  place ? go_to(*place) : stop({Obstacle::kNoCode, address});
}

void WaveWalk::go_to(const CodePlace& place) {
  const auto found = context_.kernels.functions().line_at(place, context_.generation, is_wave64_);
  if (const auto* const why = std::get_if<Stop>(&found)) return stop(*why);
  line_ = std::get<const Line*>(found);
  places_.resize(std::max<size_t>(places_.size(), line_->function->end_id()));
}

void WaveWalk::finish() {
  walk(steps_.size());
  if (!steps_.empty()) stop({Obstacle::kLostTokens});
  if (stop_ || is_at_end_) return;
  // On RDNA, s_endpgm may leave no token. It then lasts until the wave ends.
  Step last{busy_until_, *end_ - std::min(*end_, busy_until_)};
  while (!stop_ && line_->behaviour.role == Role::kMayBeSilent) pass_without_token(last);
  if (line_->behaviour.role != Role::kEnd) return stop({Obstacle::kMismatch, line_->address});
  count(*line_, last);
}

LineTally& WaveWalk::count(const Line& line, const Step& step) {
  uint32_t& place = places_[line.id];
  if (place == 0) {
    tallies_.push_back({.line = &line});
    place = tallies_.size();
  }
  LineTally& tally = tallies_[place - 1];
  add_step(tally, step, busy_until_);
  if (context_.slices_left != 0) [[unlikely]] {
    --context_.slices_left;
    slices_.push_back({&line, step.start, step.duration, step.stall});
  }
  return tally;
}

void WaveWalk::track_access(const Line& line) {
  for (unsigned rest = line.behaviour.counters; rest != 0; rest &= rest - 1) {
    AccessQueue& queue = queues_[std::countr_zero(rest)];
    queue.lines[queue.issued++ % kRing] = &line;
    queue.pending = std::min<uint32_t>(queue.pending + 1, kRing);
  }
}

// A wait ends with the last access that it needs. Of several counters, the first is taken, as its memory is the
// slowest.
void WaveWalk::track_wait(const Line& line, const Step& step, LineTally& tally) {
  const Line* awaited = nullptr;
  for (unsigned rest = line.behaviour.counters; rest != 0; rest &= rest - 1) {
    AccessQueue& queue = queues_[std::countr_zero(rest)];
    const uint32_t threshold = line.behaviour.thresholds[std::countr_zero(rest)];
    if (queue.pending <= threshold) continue;
    queue.pending = threshold;
    if (awaited == nullptr) awaited = queue.lines[(queue.issued - threshold - 1) % kRing];
  }
  tally.note_wait(awaited, step.duration);
}

}  // namespace rackgauge::rgp
