type model
type instance
type t = { model : model; instance : instance }
type port = { name : string; kind : string; frozen : bool }

external load_model : string -> Device.t -> string -> model = "tenon_ml_model_load"
external ports : model -> bool -> port array = "tenon_ml_model_ports"
external create_instance : model -> instance = "tenon_ml_instance_create"
external reset_instance : instance -> unit = "tenon_ml_instance_reset"

external call_instance : model -> instance -> string array -> Value.t array -> Value.t
  = "tenon_ml_instance_call"

let instance_of model = { model; instance = create_instance model }
let load ?(device = Device.cpu) ?(name = "") path = instance_of (load_model path device name)
let another_instance t = instance_of t.model
let inputs t = Array.to_list (ports t.model true)
let outputs t = Array.to_list (ports t.model false)
let reset t = reset_instance t.instance

let call ?(named = []) t positional =
  let unnamed = List.map (fun input -> ("", input)) positional in
  let names, values = Array.split (Array.of_list (unnamed @ named)) in
  Value.to_list (call_instance t.model t.instance names values)

let run t tensors = List.map Value.to_tensor (call t (List.map Value.tensor tensors))
