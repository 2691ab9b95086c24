(** Arguments and results, as the C API tags them. *)

type tensor
type device [@@immediate]
type stream

(** In a result, any kind of list is a [List]. *)
type t =
  (* values.c depends on this order. *)
  | Nothing  (** A schema's None. *)
  | Default  (** For an argument: whatever the schema gives it. *)
  | Tensor of tensor
  | Bool of bool
  | Int of int
  | Int64 of int64
  | Float of float
  | Complex of Complex.t
  | String of string
  | Dtype of Dtype.t
  | Device of device
  | Layout of Layout.t
  | Memory_format of Memory_format.t
  | Ints of int list
  | Tensors of tensor list
  | List of t list
  | Generator of Generator.t
  | Stream of stream

(**/**)

(* The number says where the operator's handle is kept. The flag keeps the runtime's lock. *)
external call_numbered : int -> string -> bool -> t array -> t = "tenon_ml_call"
external new_undefined : unit -> tensor = "tenon_ml_undefined"

let call name arguments = call_numbered (-1) name false (Array.of_list arguments)
let undefined = new_undefined ()

(* Thousands of functions call these, and inlining them would double the time to compile. *)
let[@inline never] or_default box = function Some given -> box given | None -> Default
let[@inline never] or_none box = function Some given -> box given | None -> Nothing

(**/**)

(** {1 Arguments} *)

let tensor x = Tensor x
let bool x = Bool x
let int x = Int x
let float x = Float x
let string x = String x
let dtype x = Dtype x
let device x = Device x
let layout x = Layout x
let memory_format x = Memory_format x
let ints x = Ints x
let tensors x = Tensors x
let generator x = Generator x

let scalar : Scalar.t -> t = function
  | Bool x -> Bool x
  | Int x -> Int x
  | Int64 x -> Int64 x
  | Float x -> Float x
  | Complex x -> Complex x

let optional_tensors items = Tensors (List.map (Option.value ~default:undefined) items)
let floats items = List (List.map float items)
let bools items = List (List.map bool items)
let scalars items = List (List.map scalar items)
let strings items = List (List.map string items)

(** {1 Results}

    Each raises [Type_error] for a value of another kind. *)

let mistyped wanted = raise (Errors.Error (Type_error, "the value is not " ^ wanted))

(** [Nothing] gives a tensor that isn't [defined]. *)
let to_tensor = function Tensor x -> x | Nothing -> undefined | _ -> mistyped "a tensor"

let to_bool = function Bool x -> x | _ -> mistyped "a bool"
let to_int = function Int x -> x | _ -> mistyped "an int"
let to_float = function Float x -> x | _ -> mistyped "a float"
let to_dtype = function Dtype x -> x | _ -> mistyped "a dtype"
let to_device = function Device x -> x | _ -> mistyped "a device"
let to_list = function List x -> x | _ -> mistyped "a list"
let to_tensors value = List.rev (List.rev_map to_tensor (to_list value))
let[@inline never] item value index = List.nth (to_list value) index

let to_scalar : t -> Scalar.t = function
  | Bool x -> Bool x
  | Int x -> Int x
  | Int64 x -> Int64 x
  | Float x -> Float x
  | Complex x -> Complex x
  | _ -> mistyped "a number"
