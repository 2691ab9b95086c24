open struct
  external load_arrays : string -> string array * Value.tensor array = "tenon_ml_load_tensors"

  external save_arrays : string -> string array -> Value.tensor array -> unit
    = "tenon_ml_save_safetensors"
end

(** Reads a safetensors file, or a .npy file, whose one tensor has an empty name. *)
let load path =
  let names, tensors = load_arrays path in
  Array.to_list (Array.combine names tensors)

(** If this fails, a file at [path] is left as it was. *)
let save_safetensors path named =
  let names, tensors = Array.split (Array.of_list named) in
  save_arrays path names tensors
