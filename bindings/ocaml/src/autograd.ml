(** Reverse-mode differentiation. [Tensor.requires_grad_] makes a leaf. *)

(** Whether this thread's calls record history. *)
external grad_enabled : unit -> bool = "tenon_ml_grad_enabled"

open struct
  external set_grad_enabled : bool -> unit = "tenon_ml_set_grad_enabled"
  external differentiate : Value.t array -> int -> Value.t = "tenon_ml_differentiate"

  let with_grad enabled f =
    let before = grad_enabled () in
    set_grad_enabled enabled;
    Fun.protect ~finally:(fun () -> set_grad_enabled before) f

  let pass ?(grad_outputs = []) ?(retain_graph = false) ?(create_graph = false) ~allow_unused
      outputs rest =
    if List.length grad_outputs > 0 && List.compare_lengths grad_outputs outputs <> 0 then
      raise (Errors.Error (Value_error, "grad_outputs must have one tensor for each output"));
    let bit n flag = Bool.to_int flag lsl n in
    let flags = bit 0 retain_graph + bit 1 create_graph + bit 2 allow_unused in
    differentiate (Array.of_list (Value.Tensors outputs :: Tensors grad_outputs :: rest)) flags
end

let no_grad f = with_grad false f
let enable_grad f = with_grad true f

(** Adds to [Tensor.grad] of each leaf that the output depends on. *)
let backward ?gradient ?retain_graph ?create_graph output =
  let grad_outputs = Option.to_list gradient in
  ignore (pass ~grad_outputs ?retain_graph ?create_graph ~allow_unused:false [ output ] [])

(** One gradient for each input; nothing is kept. With [allow_unused], an input that no output
    depends on gets one that isn't [defined]. *)
let grad ?grad_outputs ?retain_graph ?create_graph ?(allow_unused = false) outputs ~inputs =
  Value.to_tensors
    (pass ?grad_outputs ?retain_graph ?create_graph ~allow_unused outputs [ Tensors inputs ])
