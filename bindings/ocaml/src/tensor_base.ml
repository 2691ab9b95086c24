(* The part of Tensor that isn't generated. *)

type t = Value.tensor

open struct
  type info = {
    sizes : int array;
    steps : int array;
    element : Dtype.t;
    place : Device.t;
    tracked : bool;
  }

  external describe : t -> info = "tenon_ml_describe"
  external share : _ Bigarray.Genarray.t -> Dtype.t -> t = "tenon_ml_share_bigarray"
  external read : t -> Dtype.t -> _ Bigarray.Genarray.t -> unit = "tenon_ml_read"
  external kept_grad : t -> t = "tenon_ml_grad"
  external keep_grad : t -> t -> unit = "tenon_ml_set_grad"

  let call name arguments = Value.to_tensor (Value.call name arguments)

  let dtype_of_kind : type a b. (a, b) Bigarray.kind -> Dtype.t = function
    | Float32 -> Float32
    | Float64 -> Float64
    | Int8_signed -> Int8
    | Int8_unsigned -> Uint8
    | Char -> Uint8
    | Int16_signed -> Int16
    | Int16_unsigned -> Uint16
    | Int32 -> Int32
    | Int64 -> Int64
    | Int -> Int64
    | Nativeint -> Int64
    | Complex32 -> Complex64
    | Complex64 -> Complex128
end

(** False for a result that is None, such as a gradient that wasn't asked for. *)
external defined : t -> bool = "tenon_ml_defined" [@@noalloc]

let shape x = Array.to_list (describe x).sizes
let strides x = Array.to_list (describe x).steps
let dtype x = (describe x).element
let device x = (describe x).place
let requires_grad x = (describe x).tracked

external to_string : t -> string = "tenon_ml_to_string"

let pp formatter x = Format.pp_print_string formatter (to_string x)

(** {1 Bigarrays and lists} *)

(** A tensor on [cpu] that uses the array's memory, and keeps the array alive. *)
let share_bigarray (array : (_, _, Bigarray.c_layout) Bigarray.Genarray.t) =
  share array (dtype_of_kind (Bigarray.Genarray.kind array))

(** A copy. *)
let of_bigarray ?dtype ?device array =
  call "aten::_to_copy"
    [ Tensor (share_bigarray array); Value.or_none Value.dtype dtype; Nothing;
      Value.or_none Value.device device ]

(** A copy, converted to the kind, from any device. *)
let to_bigarray x ~kind =
  let array = Bigarray.Genarray.create kind Bigarray.c_layout (describe x).sizes in
  read x (dtype_of_kind kind) array;
  array

open struct
  let of_items kind dtype ?device items =
    let array = Bigarray.Array1.of_array kind Bigarray.c_layout (Array.of_list items) in
    of_bigarray ~dtype ?device (Bigarray.genarray_of_array1 array)

  let to_items kind x =
    let count = List.fold_left ( * ) 1 (shape x) in
    let array = Bigarray.Array1.create kind Bigarray.c_layout count in
    read x (dtype_of_kind kind) (Bigarray.genarray_of_array1 array);
    List.init count (Bigarray.Array1.get array)
end

let of_floats ?(dtype = Dtype.Float32) ?device items = of_items Bigarray.float64 dtype ?device items
let of_ints ?(dtype = Dtype.Int64) ?device items = of_items Bigarray.int dtype ?device items

(** The elements in row-major order. *)
let to_floats x = to_items Bigarray.float64 x

let to_ints x =
  let narrow n =
    if Int64.(equal (of_int (to_int n)) n) then Int64.to_int n
    else raise (Errors.Error (Value_error, Printf.sprintf "%Ld doesn't fit an OCaml int" n))
  in
  List.rev (List.rev_map narrow (to_items Bigarray.int64 x))

open struct
  let only x read =
    match List.fold_left ( * ) 1 (shape x) with
    | 1 -> List.hd (read x)
    | n -> raise (Errors.Error (Value_error, Printf.sprintf "the tensor has %d elements, not 1" n))
end

(** The only element. *)
let float_value x = only x to_floats

let int_value x = only x to_ints

(** {1 Gradients} *)

(** What [Autograd.backward] has added up. It isn't [defined] before that. *)
let grad x = kept_grad x

let set_grad x gradient = keep_grad x (Option.value gradient ~default:Value.undefined)

(** {1 ocaml-torch's own names} *)

let set_requires_grad x ~r = call "aten::requires_grad_" [ Tensor x; Bool r ]
let to_ x ~device = call "aten::to.dtype_layout" [ Tensor x; Nothing; Nothing; Device device ]
let totype x ~scalar_type = call "aten::to.dtype" [ Tensor x; Dtype scalar_type ]
let tr x = call "aten::t" [ Tensor x ]
