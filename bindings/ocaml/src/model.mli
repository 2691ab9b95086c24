(** Models saved by torch.export.save. *)

(** A model with its own state. One thread at a time may call it. *)
type t

(** [kind] is as in ["float32[s77, 4]"]. A frozen input was fixed by the export, and can be left
    out. *)
type port = { name : string; kind : string; frozen : bool }

(** [name] chooses among several models in one file. *)
val load : ?device:Device.t -> ?name:string -> string -> t

(** The same weights with fresh state, as for another thread. *)
val another_instance : t -> t

val inputs : t -> port list
val outputs : t -> port list

(** The outputs, in order, for inputs that are all tensors. *)
val run : t -> Value.tensor list -> Value.tensor list

(** The general form, for inputs and outputs that are numbers, strings or None. *)
val call : ?named:(string * Value.t) list -> t -> Value.t list -> Value.t list

(** Puts the state back as it is in the file. *)
val reset : t -> unit
