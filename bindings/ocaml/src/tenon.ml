(** Tensors with PyTorch's operator set, on any of Tenon's devices. *)

module Autograd = Autograd
module Device = Device
module Dtype = Dtype
module Files = Files
module Generator = Generator
module Infix = Infix
module Layout = Layout
module Memory_format = Memory_format
module Model = Model
module Plugin = Plugin
module Scalar = Scalar
module Stream = Streams
module Tensor = Tensor
module Value = Value

include Errors

(** Runs any operator by name, a plugin's own included. The arguments are in the schema's order;
    those left off the end get their defaults. Several results, or none, come as a [List]. *)
let call = Value.call

(** Seeds the generator that operators use when they are given none. *)
external manual_seed : int -> unit = "tenon_ml_manual_seed"

(** How many host threads one operator may use. *)
external thread_count : unit -> int = "tenon_ml_thread_count"

external set_thread_count : int -> unit = "tenon_ml_set_thread_count"

(** Runs [f] in mixed precision: [Some Bfloat16] or [Some Float16]. [None] turns that off. *)
let with_autocast dtype f = Scope.within (Value.or_none Value.dtype dtype) f

(** Within [f], work that a device would hand to the host is an error. *)
let strictly f = Scope.within (Bool true) f
