(* A setting of the calling thread, for the length of a function. *)

external enter : Value.t array -> nativeint = "tenon_ml_scope_begin"
external leave : nativeint -> unit = "tenon_ml_scope_end"

let within setting f =
  let scope = enter [| setting |] in
  Fun.protect ~finally:(fun () -> leave scope) f
