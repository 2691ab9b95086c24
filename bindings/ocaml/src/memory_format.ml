(* In the order of the C API's codes. *)
type t = Contiguous | Preserve | Channels_last | Channels_last_3d
