// A scan's running combination, in the order that `Fold` describes.
#pragma once

#include "compiler/node_code.hpp"

namespace tenon::cpu {

class ScanCode {
 public:
  // Emits the start of a row.
  ScanCode(RegisterCode& registers, const Schedule& schedule, NodeCode& nodes, const Fold& fold);

  // Sets the states of pack `index` from its values.
  void emit(int index);

 private:
  Tuple in_sequence(const Tuple& values);
  Tuple by_doubling(Tuple values);
  tenon_dtype type_of(size_t state) const { return schedule_.nodes[fold_.states[state]].type; }

  Assembler& as_;
  RegisterCode& registers_;
  const Schedule& schedule_;
  NodeCode& nodes_;
  const Fold& fold_;
  PackCode packs_;
  Tuple total_;                   // Of the columns so far, in every lane.
  std::vector<Virtual> leaders_;  // Masks of the first 1, 2, 4 and so on lanes.
};

}  // namespace tenon::cpu
