(** Where a tensor's memory is. Devices can be compared with [=]. *)
type t = Value.device

(** ["cpu"], ["meta"], ["acme"] or ["acme:1"]. Naming a device opens its plugin. *)
external of_string : string -> t = "tenon_ml_device_find"

external to_string : t -> string = "tenon_ml_device_name"

let cpu = of_string "cpu"

open struct
  external list_devices : unit -> Value.t = "tenon_ml_list_devices"
end

(** Those of every plugin that is loaded or can be found. *)
let all () = List.map Value.to_device (Value.to_list (list_devices ()))

(** Waits for the current stream's work so far, and raises the first error in it. *)
external synchronize : t -> unit = "tenon_ml_synchronize"

(** What tensors hold there, garbage included. On [cpu], only blocks over 4 KiB count. *)
external live_bytes : t -> int = "tenon_ml_live_bytes"

(** Frees the memory that is kept for reuse. *)
external empty_cache : t -> unit = "tenon_ml_empty_cache"
