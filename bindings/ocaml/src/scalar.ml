(** A number. A result is an [Int64] only if it doesn't fit an [int]. *)
type t = Bool of bool | Int of int | Int64 of int64 | Float of float | Complex of Complex.t

let int n = Int n
let float x = Float x
