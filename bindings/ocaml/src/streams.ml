(** A queue of work on a device. *)
type t = Value.stream

external create : Device.t -> t = "tenon_ml_stream_create"
external current : Device.t -> t = "tenon_ml_stream_current"

(** Makes the first one's later work wait for the second's work so far. *)
external wait : t -> t -> unit = "tenon_ml_stream_wait"

external synchronize : t -> unit = "tenon_ml_stream_synchronize"

(** Within [f], this thread's calls on the stream's device use it. *)
let using stream f = Scope.within (Stream stream) f
