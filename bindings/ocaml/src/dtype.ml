(* In the order of the C API's codes. *)
type t =
  | Bool
  | Uint8
  | Int8
  | Int16
  | Int32
  | Int64
  | Float16
  | Bfloat16
  | Float32
  | Float64
  | Complex32
  | Complex64
  | Complex128
  | Uint16
  | Uint32
  | Uint64
  | Float8_e4m3fn
  | Float8_e5m2
  | Float8_e4m3fnuz
  | Float8_e5m2fnuz
