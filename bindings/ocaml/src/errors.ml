(* In the order of the C API's statuses. *)
type error =
  | Value_error
  | Type_error
  | Index_error
  | Not_implemented
  | Memory_error
  | Device_error
  | Plugin_error
  | File_error

(** What any failed call raises. The message starts with the operator's name. *)
exception Error of error * string

let () =
  Callback.register_exception "Tenon.Error" (Error (Value_error, ""));
  Callback.register "Tenon.full_major" Gc.full_major;
  Printexc.register_printer (function
    | Error (_, message) -> Some ("Tenon.Error: " ^ message)
    | _ -> None)
