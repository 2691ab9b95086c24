// Which of a program's values may share memory, and which of that memory it may write.
#pragma once

#include "../pt2/program.h"

namespace tenon::pt2 {

// It errs towards sharing. A write that it missed would reach a constant, which is an error.
class Aliasing {
 public:
  explicit Aliasing(const Program& program);

  // The same for slots that may share memory.
  Slot group(Slot slot) const { return parents_[slot]; }
  bool is_written(Slot slot) const { return written_[group(slot)]; }
  // Whether some call reads it at strides and offsets that were fixed by the export.
  bool is_addressed(Slot slot) const { return addressed_[group(slot)]; }
  // Whether any call at all can reach beyond a view, into the rest of its storage.
  bool leaves_views() const { return leaves_views_; }

 private:
  Slot root(Slot slot);
  void join(Slot a, Slot b);
  void join(const Operand& a, const Operand& b);
  void visit(const Block& block);
  void visit_operator(const Node& node);

  std::vector<Slot> parents_;  // None is above its child. In the end, each is a root.
  std::vector<bool> written_;
  std::vector<bool> addressed_;
  bool leaves_views_ = false;
};

// Turns the program's mutations into copies at the end of its graph.
void append_mutations(Program& program, const Aliasing& aliasing);

}  // namespace tenon::pt2
