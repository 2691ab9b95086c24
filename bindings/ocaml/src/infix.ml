(** Arithmetic on tensors, as in [Infix.(x * y +$ 1.)]. *)

let ( + ) x y = Tensor.add x y
let ( - ) x y = Tensor.sub x y
let ( * ) = Tensor.mul
let ( / ) = Tensor.div
let ( ~- ) = Tensor.neg

(** The matrix product. *)
let ( *@ ) = Tensor.matmul

(** With a number on the right. *)
let ( +$ ) x y = Tensor.add_scalar x (Float y)

let ( -$ ) x y = Tensor.sub_scalar x (Float y)
let ( *$ ) x y = Tensor.mul_scalar x (Float y)
let ( /$ ) x y = Tensor.div_scalar x (Float y)

(** [x.%{[0; 2]}] is the view that Python writes as [x[0, 2]]. *)
let ( .%{} ) x indices = List.fold_left (fun x index -> Tensor.select x ~dim:0 ~index) x indices
