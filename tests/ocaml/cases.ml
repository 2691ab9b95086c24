(* Runs one case, and prints the process's peak memory in KiB. *)

let cases =
  Calls.
    [ ("arguments", arguments); ("results", results); ("errors", errors); ("bigarrays", bigarrays);
      ("gradients", gradients); ("plugins", plugins); ("models", models) ]
  @ Collection.
      [ ("dropped", dropped); ("dropped_late", dropped_late); ("dropped_small", dropped_small);
        ("dropped_graphs", dropped_graphs); ("dropped_bigarrays", dropped_bigarrays);
        ("views", views); ("out_of_memory", out_of_memory); ("long_calls", long_calls) ]

let rec peak status =
  let line = input_line status in
  if String.starts_with line ~prefix:"VmHWM" then Scanf.sscanf line "VmHWM: %d" Fun.id
  else peak status

let () =
  Printexc.record_backtrace true;
  List.assoc Sys.argv.(1) cases ();
  print_int (peak (open_in "/proc/self/status"))
