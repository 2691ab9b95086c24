open struct
  external load_plugin : string -> Value.t = "tenon_ml_load_plugin"
end

(** Loads a shared library by its path, and gives the devices that it provides. *)
let load path : Device.t list = List.map Value.to_device (Value.to_list (load_plugin path))

(** Closes the plugin of that name, after a full collection. An error if anything of the plugin's is
    still reachable. No other thread may be in a call. *)
external unload : string -> unit = "tenon_ml_unload_plugin"
