(** A stream of random numbers of its own. *)
type t

(** From a seed. *)
external create : int -> t = "tenon_ml_generator_create"
