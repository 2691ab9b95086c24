(* Every kind of argument and result, and errors. *)
open Tenon
open Check

let arguments () =
  let x = counting [ 4 ] in
  holds [ 0.; 3.; 6.; 9. ] (Tensor.add x x ~alpha:(Int 2));
  holds [ 0.; 1.; 1.5; 1.5 ] (Tensor.clamp x ~max:(Float 1.5));
  holds [ 1.; 3. ] (Tensor.slice x ~start:1 ~end_:max_int ~step:2);
  holds [ 3.; 2.; 1.; 0. ] (fst (Tensor.sort_stable x ~stable:true ~descending:true));
  holds [ 0.; 0.; 0.; 0. ] (Tensor.logit x ~eps:0.5);
  holds [ 0.; 0.; 1.; 1. ] (Tensor.div_scalar_mode x (Int 2) ~rounding_mode:"floor");
  holds [ 0.; 0.5; 1.; 1.5 ] (Tensor.div_scalar_mode x (Int 2));
  holds [ 2.; 0.; -4.; -10. ] Infix.(-((x * x) + x - x.%{[ 2 ]}));
  holds [ 0.; 1.; 2.; 3. ] Infix.((((x +$ 1.) *$ 4.) -$ 4.) /$ 4.);
  let grid = counting [ 1; 2; 2 ] in
  holds [ 2.; 4. ] (Tensor.sum_dim_intlist grid ~dim:[ 0; 1 ]);
  holds [ 0.; 0.; 1.; 2.; 2.; 3. ] (Tensor.replication_pad2d grid ~padding:[ 1; 0; 0; 0 ]);
  holds [ 0.; 0.; 1.; 1.; 2.; 2.; 3.; 3. ]
    (Tensor.upsample_nearest1d_vec grid ~scale_factors:[ 2. ]);
  holds [ 2.; 3. ] (Tensor.index grid ~indices:[ None; Some (Tensor.of_ints [ 1 ]) ]);
  holds [ 6000. ] (Tensor.sum (Tensor.cat (List.init 1000 (fun _ -> x))));
  let sums = Tensor._foreach_add_scalarlist [ x; x ] ~scalars:[ Int 1; Float 0.5 ] in
  holds [ 0.5; 1.5; 2.5; 3.5 ] (List.nth sums 1);
  let meta = Device.of_string "meta" in
  let blank =
    Tensor.empty ~size:[ 1; 2; 3; 4 ] ~dtype:Float8_e5m2fnuz ~layout:Strided ~device:meta
      ~memory_format:Channels_last ()
  in
  assert (Tensor.strides blank = [ 24; 1; 8; 2 ] && Tensor.device blank = meta);
  assert (Tensor.dtype blank = Float8_e5m2fnuz);
  assert (Tensor.dtype (Tensor.randint ~high:3 ~size:[] ()) = Int64);
  let draw () = Tensor.rand_generator ~size:[ 4 ] ~generator:(Generator.create 7) () in
  assert (Tensor.equal (draw ()) (draw ()));
  holds [ 0.; 1.; 2.; 3. ] (Tensor.set_source_storage_ (draw ()) ~source:x);
  let out = draw () in
  ignore (Tensor.neg_out x ~out);
  holds [ 0.; -1.; -2.; -3. ] out;
  let named = Tensor.rename x ~names:[ "rows" ] in
  holds [ 6. ] (Tensor.sum_dim_dimnamelist named ~dim:[ "rows" ])

let results () =
  let x = counting [ 4 ] and one = counting [ 1 ] in
  let sign, magnitude = Tensor.slogdet (Tensor.neg (Tensor.eye ~n:3 ())) in
  assert (Tensor.float_value sign = -1. && Tensor.float_value magnitude = 0.);
  assert (List.map Tensor.shape (Tensor.split x ~split_size:3) = [ [ 3 ]; [ 1 ] ]);
  assert (Tensor.size x ~dim:0 = 4 && Tensor.allclose x x);
  assert (Tensor.promote_types ~type1:Int8 ~type2:Uint8 = Int16);
  Tensor._assert_async (Tensor.sum x);
  List.iter
    (fun fill_value -> assert (Tensor.(item (full ~size:[] ~fill_value ())) = fill_value))
    [ Bool true; Int (-3); Int64 Int64.max_int; Float 0.5; Complex { re = 1.; im = 2. } ];
  let unwanted, _, bias =
    Tensor.native_layer_norm_backward ~grad_out:x x ~normalized_shape:[ 4 ] ~mean:one ~rstd:one
      ~weight:x ~bias:x ~output_mask:[ false; false; true ]
  in
  assert (not (Tensor.defined unwanted));
  holds [ 0.; 1.; 2.; 3. ] bias;
  fails Type_error "'self' must be Tensor, but is None" (fun () -> Tensor.relu unwanted);
  fails Type_error "NULL" (fun () -> Tensor.shape unwanted)

let errors () =
  let x = counting [ 4 ] in
  fails Value_error "aten::mm: " (fun () -> Tensor.mm x ~mat2:x);
  fails Index_error "aten::select.int: " (fun () -> Tensor.select x ~dim:0 ~index:4);
  fails Memory_error "cpu" (fun () -> Tensor.empty ~size:[ 1 lsl 58 ] ());
  fails Device_error "mock:9" (fun () -> ignore (mock ()); Device.of_string "mock:9");
  fails Plugin_error "libtenon_x.so" (fun () -> Plugin.load (scratch "libtenon_x.so"));
  fails File_error "absent" (fun () -> Files.load (scratch "absent"));
  fails Type_error "has a list where" (fun () -> call "aten::view" [ Tensor x; List [ List [] ] ]);
  fails Value_error "4 elements" (fun () -> Tensor.float_value x);
  fails Value_error "doesn't fit" (fun () ->
      Tensor.int_value (Tensor.full ~size:[] ~fill_value:(Int64 Int64.max_int) ()));
  assert (Printexc.to_string (Error (Value_error, "why")) = "Tenon.Error: why")

let bigarrays () =
  let array = Bigarray.(Array2.of_array float32 c_layout [| [| 1.; 2. |]; [| 3.; 4. |] |]) in
  let shared = Tensor.share_bigarray (Bigarray.genarray_of_array2 array) in
  let copy = Tensor.of_bigarray (Bigarray.genarray_of_array2 array) ~device:(mock ()) in
  ignore (Tensor.neg_ shared);
  assert (array.{1, 0} = -3.);
  let back = Bigarray.array2_of_genarray (Tensor.to_bigarray (Tensor.t copy) ~kind:Int16_signed) in
  assert (back.{0, 1} = 3);
  let row =
    let pairs = Bigarray.(Genarray.init complex32 c_layout [| 2; 50_000 |] (fun _ -> Complex.i)) in
    Tensor.select (Tensor.share_bigarray pairs) ~dim:0 ~index:1
  in
  for _ = 1 to 2 do
    Gc.compact ();
    assert (Tensor.(item (sum row)) = Complex { re = 0.; im = 50_000. })
  done;
  assert (Tensor.to_ints (Tensor.of_ints [ min_int; max_int ]) = [ min_int; max_int ]);
  assert (Tensor.to_floats (Tensor.of_floats []) = [])

let gradients () =
  let x = Tensor.requires_grad_ (counting [ 2 ]) in
  let cube = Tensor.pow_tensor_scalar x ~exponent:(Int 3) in
  assert (not (Tensor.defined (Tensor.grad x)));
  Autograd.backward cube ~gradient:(Tensor.of_floats [ 1.; 2. ]) ~retain_graph:true;
  holds [ 0.; 6. ] (Tensor.grad x);
  Tensor.set_grad x None;
  assert (not (Tensor.defined (Tensor.grad x)));
  let slope = Autograd.grad [ Tensor.sum cube ] ~inputs:[ x ] ~create_graph:true in
  let unused = Tensor.requires_grad_ (counting [ 1 ]) in
  let second = Autograd.grad (List.map Tensor.sum slope) ~inputs:[ x; unused ] ~allow_unused:true in
  holds [ 0.; 6. ] (List.hd second);
  assert (List.map Tensor.defined second = [ true; false ]);
  assert (not (Tensor.requires_grad (Autograd.no_grad (fun () -> Tensor.neg x))));
  fails Value_error "aten::mm" (fun () -> Autograd.no_grad (fun () -> Tensor.mm x ~mat2:x));
  assert (Autograd.grad_enabled ())

let plugins () =
  let device = mock () in
  assert (Device.to_string device = "mock:0" && List.mem device (Device.all ()));
  let use () =
    let x = Tensor.of_floats [ 1.; 2. ] ~device and side = Stream.create device in
    Stream.wait side (Stream.current device);
    Tensor.record_stream x ~s:side;
    let doubled = Stream.using side (fun () -> call "mock::scale" [ Tensor x ]) in
    Stream.synchronize side;
    holds [ 2.; 4. ] (Value.to_tensor doubled);
    fails Plugin_error "still hold" (fun () -> Plugin.unload "mock");
    holds [ 1.; 2. ] x
  in
  (Sys.opaque_identity use) ();
  Plugin.unload "mock";
  let x = counting [ 2; 2 ] in
  assert (Tensor.dtype (with_autocast (Some Bfloat16) (fun () -> Infix.(x *@ x))) = Bfloat16);
  assert (Tensor.dtype (strictly (fun () -> Infix.(x *@ x))) = Float32)

let models () =
  let model = Model.load (digits "digits.pt2") and image = counting [ 1; 8; 8 ] in
  assert (List.map (fun port -> port.Model.name) (Model.inputs model) = [ "images" ]);
  let scores = List.hd (Model.run model [ image ]) in
  let named = Model.call (Model.another_instance model) [] ~named:[ ("images", Tensor image) ] in
  assert (Tensor.equal scores (Value.to_tensor (List.hd named)));
  fails Value_error "'images' is float32[1, 8, 7]" (fun () ->
      Model.run model [ counting [ 1; 8; 7 ] ]);
  Model.reset model;
  Files.save_safetensors (scratch "saved") [ ("scores", scores) ];
  assert (Tensor.equal scores (List.assoc "scores" (Files.load (scratch "saved"))))
