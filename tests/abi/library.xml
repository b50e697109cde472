<abi-corpus version='2.1' soname='libgpuimg.so.0'>
  <elf-function-symbols>
    <elf-symbol name='gpuimg_buffer_bytes' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_create' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_create_device' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_data' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_destroy' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_import' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_map' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_buffer_release' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_cancel' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_chain_check' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_chain_destroy' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_chain_operation' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_chain_outputs' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_chain_parse' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_chain_reference' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_channel_create' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_channel_describe' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_client_release' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_connect' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_copy_array' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_disconnect' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_error_name' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_fd' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_hang_up' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_last_error' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_layout_bytes' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_layout_parse' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_now' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_op_help' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_op_name' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_operation_argument' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_operation_argument_at' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_operation_coordinates' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_create' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_destroy' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_frame_multiple' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_input' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_input_chunk_stride' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_inputs' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_output' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_output_chunk_stride' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_output_group' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_outputs' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_release' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_state_bytes' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_value' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_plan_values' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_run' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_status' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_strerror' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_submit' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_subscribe' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_subscriber_check' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_subscriber_describe' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_subscriber_peek' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_subscriber_read' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_transform_create' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_transform_destroy' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_transform_points' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_transform_release' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_type_name' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_type_size' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_unsubscribe' version='GPUIMG_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_version' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='gpuimg_wait' version='GPUIMG_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='client/lib/api.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <function-decl name='gpuimg_last_error' mangled-name='gpuimg_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_last_error@@GPUIMG_0.1'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='gpuimg_strerror' mangled-name='gpuimg_strerror' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_strerror@@GPUIMG_0.1'>
      <parameter type-id='95e97e5e' name='error'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='gpuimg_error_name' mangled-name='gpuimg_error_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_error_name@@GPUIMG_0.1'>
      <parameter type-id='95e97e5e' name='error'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='gpuimg_version' mangled-name='gpuimg_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_version@@GPUIMG_0.1'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='gpuimg_now' mangled-name='gpuimg_now' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_now@@GPUIMG_0.1'>
      <return type-id='9c313c2d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/buffer.c' language='LANG_C11'>
    <class-decl name='gpuimg_mapping' size-in-bits='192' is-struct='yes' visibility='default' id='ac25cd99'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='device' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c'/>
    <typedef-decl name='gpuimg_buffer' type-id='6997d3cf' id='1a07909c'/>
    <typedef-decl name='gpuimg_client' type-id='fdd71af2' id='fcfb7921'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <qualified-type-def type-id='1a07909c' const='yes' id='a8978fec'/>
    <pointer-type-def type-id='a8978fec' size-in-bits='64' id='2c9754b2'/>
    <pointer-type-def type-id='1a07909c' size-in-bits='64' id='5c7e28d7'/>
    <pointer-type-def type-id='5c7e28d7' size-in-bits='64' id='979a8647'/>
    <pointer-type-def type-id='fcfb7921' size-in-bits='64' id='14575470'/>
    <pointer-type-def type-id='ac25cd99' size-in-bits='64' id='55551301'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <class-decl name='gpuimg_buffer' is-struct='yes' visibility='default' is-declaration-only='yes' id='6997d3cf'/>
    <class-decl name='gpuimg_client' is-struct='yes' visibility='default' is-declaration-only='yes' id='fdd71af2'/>
    <function-decl name='gpuimg_buffer_create' mangled-name='gpuimg_buffer_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_create@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='9c313c2d' name='bytes'/>
      <parameter type-id='979a8647' name='buffer'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_import' mangled-name='gpuimg_buffer_import' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_import@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='95e97e5e' name='fd'/>
      <parameter type-id='9c313c2d' name='bytes'/>
      <parameter type-id='979a8647' name='buffer'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_create_device' mangled-name='gpuimg_buffer_create_device' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_create_device@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='9c313c2d' name='bytes'/>
      <parameter type-id='979a8647' name='buffer'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_map' mangled-name='gpuimg_buffer_map' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_map@@GPUIMG_0.1'>
      <parameter type-id='5c7e28d7' name='buffer'/>
      <parameter type-id='55551301' name='mapping'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_data' mangled-name='gpuimg_buffer_data' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_data@@GPUIMG_0.1'>
      <parameter type-id='2c9754b2' name='buffer'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_bytes' mangled-name='gpuimg_buffer_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_bytes@@GPUIMG_0.1'>
      <parameter type-id='2c9754b2' name='buffer'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_destroy' mangled-name='gpuimg_buffer_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_destroy@@GPUIMG_0.1'>
      <parameter type-id='5c7e28d7' name='buffer'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_buffer_release' mangled-name='gpuimg_buffer_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_buffer_release@@GPUIMG_0.2'>
      <parameter type-id='5c7e28d7' name='buffer'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/chain.c' language='LANG_C11'>
    <pointer-type-def type-id='b3738d83' size-in-bits='64' id='f30b7aa7'/>
    <function-decl name='gpuimg_chain_check' mangled-name='gpuimg_chain_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_chain_check@@GPUIMG_0.1'>
      <parameter type-id='80f4b756' name='chain'/>
      <parameter type-id='f30b7aa7' name='on_table'/>
      <parameter type-id='eaa32e2f' name='user'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='b3738d83'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/chain_view.c' language='LANG_C11'>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <class-decl name='gpuimg_argument' size-in-bits='640' is-struct='yes' visibility='default' id='6a6b266a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='text' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='numbers' type-id='a6370261' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='least' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='most' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='span' type-id='c6526a4d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_operation' size-in-bits='320' is-struct='yes' visibility='default' id='79ecec6a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='index' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='branch' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='span' type-id='c6526a4d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_reference' size-in-bits='384' is-struct='yes' visibility='default' id='78377b36'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='operation' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='span' type-id='c6526a4d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='width' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_span' size-in-bits='128' is-struct='yes' visibility='default' id='c6526a4d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='start' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='length' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='gpuimg_chain' type-id='4e0a9a6a' id='a8d3d00f'/>
    <qualified-type-def type-id='a0eb0f08' const='yes' id='c80c3491'/>
    <pointer-type-def type-id='c80c3491' size-in-bits='64' id='a6370261'/>
    <qualified-type-def type-id='6a6b266a' const='yes' id='fcd9d5bd'/>
    <pointer-type-def type-id='fcd9d5bd' size-in-bits='64' id='a1eb3cb5'/>
    <qualified-type-def type-id='a8d3d00f' const='yes' id='9e67f4bf'/>
    <pointer-type-def type-id='9e67f4bf' size-in-bits='64' id='f2a6068f'/>
    <qualified-type-def type-id='79ecec6a' const='yes' id='f12da507'/>
    <pointer-type-def type-id='f12da507' size-in-bits='64' id='d7db05d7'/>
    <qualified-type-def type-id='78377b36' const='yes' id='3ded4717'/>
    <pointer-type-def type-id='3ded4717' size-in-bits='64' id='b9872507'/>
    <pointer-type-def type-id='a8d3d00f' size-in-bits='64' id='d0719bf8'/>
    <pointer-type-def type-id='d0719bf8' size-in-bits='64' id='f4d84b96'/>
    <class-decl name='gpuimg_chain' is-struct='yes' visibility='default' is-declaration-only='yes' id='4e0a9a6a'/>
    <function-decl name='gpuimg_chain_parse' mangled-name='gpuimg_chain_parse' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_chain_parse@@GPUIMG_0.2'>
      <parameter type-id='80f4b756' name='text'/>
      <parameter type-id='f4d84b96' name='chain'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_chain_destroy' mangled-name='gpuimg_chain_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_chain_destroy@@GPUIMG_0.2'>
      <parameter type-id='d0719bf8' name='chain'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_chain_outputs' mangled-name='gpuimg_chain_outputs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_chain_outputs@@GPUIMG_0.2'>
      <parameter type-id='f2a6068f' name='chain'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='gpuimg_chain_operation' mangled-name='gpuimg_chain_operation' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_chain_operation@@GPUIMG_0.2'>
      <parameter type-id='f2a6068f' name='chain'/>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='d7db05d7'/>
    </function-decl>
    <function-decl name='gpuimg_operation_argument_at' mangled-name='gpuimg_operation_argument_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_operation_argument_at@@GPUIMG_0.2'>
      <parameter type-id='d7db05d7' name='operation'/>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='a1eb3cb5'/>
    </function-decl>
    <function-decl name='gpuimg_operation_argument' mangled-name='gpuimg_operation_argument' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_operation_argument@@GPUIMG_0.2'>
      <parameter type-id='d7db05d7' name='operation'/>
      <parameter type-id='80f4b756' name='name'/>
      <return type-id='a1eb3cb5'/>
    </function-decl>
    <function-decl name='gpuimg_chain_reference' mangled-name='gpuimg_chain_reference' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_chain_reference@@GPUIMG_0.2'>
      <parameter type-id='f2a6068f' name='chain'/>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='b9872507'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/channel.c' language='LANG_C11'>
    <class-decl name='gpuimg_channel_info' size-in-bits='256' is-struct='yes' visibility='default' id='e9e810ed'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='frames' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='compressed' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='frame_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='published' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_channel_options' size-in-bits='256' is-struct='yes' visibility='default' id='348dddcd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='output' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='frames' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='gpuimg_plan' type-id='04f17826' id='e5622639'/>
    <qualified-type-def type-id='348dddcd' const='yes' id='cbad6240'/>
    <pointer-type-def type-id='cbad6240' size-in-bits='64' id='0bf1ecde'/>
    <pointer-type-def type-id='e9e810ed' size-in-bits='64' id='65d7149d'/>
    <pointer-type-def type-id='e5622639' size-in-bits='64' id='90f8757c'/>
    <class-decl name='gpuimg_plan' is-struct='yes' visibility='default' is-declaration-only='yes' id='04f17826'/>
    <function-decl name='gpuimg_channel_create' mangled-name='gpuimg_channel_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_channel_create@@GPUIMG_0.2'>
      <parameter type-id='90f8757c' name='plan'/>
      <parameter type-id='0bf1ecde' name='options'/>
      <parameter type-id='979a8647' name='channel'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_channel_describe' mangled-name='gpuimg_channel_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_channel_describe@@GPUIMG_0.2'>
      <parameter type-id='2c9754b2' name='channel'/>
      <parameter type-id='65d7149d' name='info'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/client.c' language='LANG_C11'>
    <class-decl name='gpuimg_options' size-in-bits='384' is-struct='yes' visibility='default' id='ba3abb81'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='socket' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='priority' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='timeout_ms' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='reconnect_ms' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='spin_us' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='26a90f95' size-in-bits='64' id='9b23c9ad'/>
    <qualified-type-def type-id='ba3abb81' const='yes' id='53e9472c'/>
    <pointer-type-def type-id='53e9472c' size-in-bits='64' id='1e3ace72'/>
    <pointer-type-def type-id='14575470' size-in-bits='64' id='5f79c9ae'/>
    <function-decl name='gpuimg_connect' mangled-name='gpuimg_connect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_connect@@GPUIMG_0.1'>
      <parameter type-id='1e3ace72' name='options'/>
      <parameter type-id='5f79c9ae' name='client'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_hang_up' mangled-name='gpuimg_hang_up' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_hang_up@@GPUIMG_0.2'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='95e97e5e' name='timeout_ms'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_client_release' mangled-name='gpuimg_client_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_client_release@@GPUIMG_0.2'>
      <parameter type-id='14575470' name='client'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_disconnect' mangled-name='gpuimg_disconnect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_disconnect@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_status' mangled-name='gpuimg_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_status@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='9b23c9ad' name='json'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/copy.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='512' id='e9d3a943'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='gpuimg_array_copy' size-in-bits='1856' is-struct='yes' visibility='default' id='29045536'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='to' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='from' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='sample_bytes' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='axes' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='shape' type-id='c5d13f42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='to_strides' type-id='e9d3a943' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='from_strides' type-id='e9d3a943' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1792'>
        <var-decl name='threads' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1824'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='512' id='c5d13f42'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <qualified-type-def type-id='29045536' const='yes' id='aa084559'/>
    <pointer-type-def type-id='aa084559' size-in-bits='64' id='1e055409'/>
    <function-decl name='gpuimg_copy_array' mangled-name='gpuimg_copy_array' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_copy_array@@GPUIMG_0.2'>
      <parameter type-id='1e055409' name='copy'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/geo/coordinates.c' language='LANG_C11'>
    <class-decl name='gpuimg_coordinates' size-in-bits='192' is-struct='yes' visibility='default' id='4634a274'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='source' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='target' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='heights' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='4634a274' size-in-bits='64' id='1178f842'/>
    <function-decl name='gpuimg_operation_coordinates' mangled-name='gpuimg_operation_coordinates' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_operation_coordinates@@GPUIMG_0.2'>
      <parameter type-id='d7db05d7' name='operation'/>
      <parameter type-id='1178f842' name='coordinates'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/help.c' language='LANG_C11'>
    <enum-decl name='gpuimg_help' id='e5ad2559'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_HELP_FAMILY' value='0'/>
      <enumerator name='GPUIMG_HELP_USAGE' value='1'/>
      <enumerator name='GPUIMG_HELP_SUMMARY' value='2'/>
      <enumerator name='GPUIMG_HELP_DETAILS' value='3'/>
    </enum-decl>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <function-decl name='gpuimg_op_name' mangled-name='gpuimg_op_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_op_name@@GPUIMG_0.1'>
      <parameter type-id='b59d7dce' name='index'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='gpuimg_op_help' mangled-name='gpuimg_op_help' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_op_help@@GPUIMG_0.1'>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='e5ad2559' name='part'/>
      <parameter type-id='9b23c9ad' name='text'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/job.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='0ea3c30c' size-in-bits='1024' id='421518b2'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <class-decl name='gpuimg_completion' size-in-bits='448' is-struct='yes' visibility='default' id='47fa2543'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tag' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='status' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='submitted' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='started' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='finished' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='failed_frame' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_input' size-in-bits='320' is-struct='yes' visibility='default' id='9487a23f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='place' type-id='3740ea68' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_job' size-in-bits='2176' is-struct='yes' visibility='default' id='928820f0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='plan' type-id='90f8757c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='input' type-id='3740ea68' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='outputs' type-id='421518b2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='tag' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='deadline' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='state_in' type-id='3740ea68' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='state_out' type-id='3740ea68' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1728'>
        <var-decl name='prior_frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1792'>
        <var-decl name='values' type-id='109c9f53' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='value_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1920'>
        <var-decl name='first_frame' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1984'>
        <var-decl name='after' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='inputs' type-id='1dbd0b04' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='input_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_place' size-in-bits='128' is-struct='yes' visibility='default' id='3740ea68'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='buffer' type-id='5c7e28d7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_target' size-in-bits='256' is-struct='yes' visibility='default' id='0ea3c30c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='buffer' type-id='5c7e28d7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='row_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='frame_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_value' size-in-bits='256' is-struct='yes' visibility='default' id='15075846'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='numbers' type-id='a6370261' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='9487a23f' const='yes' id='c2d2bb46'/>
    <pointer-type-def type-id='c2d2bb46' size-in-bits='64' id='1dbd0b04'/>
    <qualified-type-def type-id='928820f0' const='yes' id='82cb7bd5'/>
    <pointer-type-def type-id='82cb7bd5' size-in-bits='64' id='e554326d'/>
    <qualified-type-def type-id='15075846' const='yes' id='eeba836b'/>
    <pointer-type-def type-id='eeba836b' size-in-bits='64' id='109c9f53'/>
    <pointer-type-def type-id='47fa2543' size-in-bits='64' id='dd2514c3'/>
    <function-decl name='gpuimg_submit' mangled-name='gpuimg_submit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_submit@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='e554326d' name='job'/>
      <parameter type-id='95e97e5e' name='timeout_ms'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_wait' mangled-name='gpuimg_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_wait@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='dd2514c3' name='completion'/>
      <parameter type-id='95e97e5e' name='timeout_ms'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_run' mangled-name='gpuimg_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_run@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='e554326d' name='job'/>
      <parameter type-id='dd2514c3' name='completion'/>
      <parameter type-id='95e97e5e' name='timeout_ms'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_cancel' mangled-name='gpuimg_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_cancel@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='9c313c2d' name='tag'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/layout.c' language='LANG_C11'>
    <class-decl name='gpuimg_layout' size-in-bits='384' is-struct='yes' visibility='default' id='42395c63'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='channels' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='width' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='height' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='row_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='frame_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='42395c63' const='yes' id='a5ea2dbc'/>
    <pointer-type-def type-id='a5ea2dbc' size-in-bits='64' id='c5a5c322'/>
    <pointer-type-def type-id='42395c63' size-in-bits='64' id='606ea993'/>
    <function-decl name='gpuimg_layout_parse' mangled-name='gpuimg_layout_parse' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_layout_parse@@GPUIMG_0.1'>
      <parameter type-id='80f4b756' name='text'/>
      <parameter type-id='606ea993' name='layout'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_layout_bytes' mangled-name='gpuimg_layout_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_layout_bytes@@GPUIMG_0.1'>
      <parameter type-id='c5a5c322' name='layout'/>
      <parameter type-id='9c313c2d' name='frames'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_type_name' mangled-name='gpuimg_type_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_type_name@@GPUIMG_0.1'>
      <parameter type-id='8f92235e' name='type'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='gpuimg_type_size' mangled-name='gpuimg_type_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_type_size@@GPUIMG_0.1'>
      <parameter type-id='8f92235e' name='type'/>
      <return type-id='b59d7dce'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/plan.c' language='LANG_C11'>
    <class-decl name='gpuimg_input_info' size-in-bits='192' is-struct='yes' visibility='default' id='29c5f4bc'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='group' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_table' size-in-bits='384' is-struct='yes' visibility='default' id='c6874333'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='layout' type-id='c5a5c322' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_value_info' size-in-bits='256' is-struct='yes' visibility='default' id='1fe0b09f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='width' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='group' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='e5622639' const='yes' id='7ae73529'/>
    <pointer-type-def type-id='7ae73529' size-in-bits='64' id='7cf873b9'/>
    <qualified-type-def type-id='c6874333' const='yes' id='cfb355b6'/>
    <pointer-type-def type-id='cfb355b6' size-in-bits='64' id='934fc494'/>
    <pointer-type-def type-id='29c5f4bc' size-in-bits='64' id='8b2ba27a'/>
    <pointer-type-def type-id='90f8757c' size-in-bits='64' id='8d20b662'/>
    <pointer-type-def type-id='1fe0b09f' size-in-bits='64' id='4f9e4b97'/>
    <function-decl name='gpuimg_plan_create' mangled-name='gpuimg_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_create@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <parameter type-id='80f4b756' name='chain'/>
      <parameter type-id='c5a5c322' name='input'/>
      <parameter type-id='934fc494' name='tables'/>
      <parameter type-id='b59d7dce' name='table_count'/>
      <parameter type-id='8d20b662' name='plan'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_plan_destroy' mangled-name='gpuimg_plan_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_destroy@@GPUIMG_0.1'>
      <parameter type-id='90f8757c' name='plan'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_plan_release' mangled-name='gpuimg_plan_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_release@@GPUIMG_0.2'>
      <parameter type-id='90f8757c' name='plan'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_plan_outputs' mangled-name='gpuimg_plan_outputs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_outputs@@GPUIMG_0.1'>
      <parameter type-id='7cf873b9' name='plan'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='gpuimg_plan_output' mangled-name='gpuimg_plan_output' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_output@@GPUIMG_0.1'>
      <parameter type-id='7cf873b9' name='plan'/>
      <parameter type-id='f0981eec' name='output'/>
      <parameter type-id='606ea993' name='layout'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_plan_output_group' mangled-name='gpuimg_plan_output_group' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_output_group@@GPUIMG_0.1'>
      <parameter type-id='7cf873b9' name='plan'/>
      <parameter type-id='f0981eec' name='output'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_plan_frame_multiple' mangled-name='gpuimg_plan_frame_multiple' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_frame_multiple@@GPUIMG_0.1'>
      <parameter type-id='7cf873b9' name='plan'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_plan_state_bytes' mangled-name='gpuimg_plan_state_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_state_bytes@@GPUIMG_0.1'>
      <parameter type-id='7cf873b9' name='plan'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_plan_input_chunk_stride' mangled-name='gpuimg_plan_input_chunk_stride' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_input_chunk_stride@@GPUIMG_0.2'>
      <parameter type-id='7cf873b9' name='plan'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_plan_output_chunk_stride' mangled-name='gpuimg_plan_output_chunk_stride' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_output_chunk_stride@@GPUIMG_0.2'>
      <parameter type-id='7cf873b9' name='plan'/>
      <parameter type-id='f0981eec' name='output'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='gpuimg_plan_values' mangled-name='gpuimg_plan_values' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_values@@GPUIMG_0.2'>
      <parameter type-id='7cf873b9' name='plan'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='gpuimg_plan_value' mangled-name='gpuimg_plan_value' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_value@@GPUIMG_0.2'>
      <parameter type-id='7cf873b9' name='plan'/>
      <parameter type-id='f0981eec' name='index'/>
      <parameter type-id='4f9e4b97' name='info'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_plan_inputs' mangled-name='gpuimg_plan_inputs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_inputs@@GPUIMG_0.2'>
      <parameter type-id='7cf873b9' name='plan'/>
      <return type-id='f0981eec'/>
    </function-decl>
    <function-decl name='gpuimg_plan_input' mangled-name='gpuimg_plan_input' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_plan_input@@GPUIMG_0.2'>
      <parameter type-id='7cf873b9' name='plan'/>
      <parameter type-id='f0981eec' name='index'/>
      <parameter type-id='8b2ba27a' name='info'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/points.c' language='LANG_C11'>
    <class-decl name='gpuimg_point_counts' size-in-bits='192' is-struct='yes' visibility='default' id='f3a22daa'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='done' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='failed' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='gpuimg_transform' type-id='7fb573ff' id='4745db1a'/>
    <pointer-type-def type-id='a0eb0f08' size-in-bits='64' id='7408d286'/>
    <pointer-type-def type-id='f3a22daa' size-in-bits='64' id='d78b8558'/>
    <pointer-type-def type-id='4745db1a' size-in-bits='64' id='d53dcce7'/>
    <pointer-type-def type-id='d53dcce7' size-in-bits='64' id='7d4966b7'/>
    <class-decl name='gpuimg_transform' is-struct='yes' visibility='default' is-declaration-only='yes' id='7fb573ff'/>
    <function-decl name='gpuimg_transform_create' mangled-name='gpuimg_transform_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_transform_create@@GPUIMG_0.1'>
      <parameter type-id='1e3ace72' name='options'/>
      <parameter type-id='80f4b756' name='chain'/>
      <parameter type-id='7d4966b7' name='transform'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_transform_destroy' mangled-name='gpuimg_transform_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_transform_destroy@@GPUIMG_0.1'>
      <parameter type-id='d53dcce7' name='transform'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_transform_release' mangled-name='gpuimg_transform_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_transform_release@@GPUIMG_0.2'>
      <parameter type-id='d53dcce7' name='transform'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='gpuimg_transform_points' mangled-name='gpuimg_transform_points' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_transform_points@@GPUIMG_0.1'>
      <parameter type-id='d53dcce7' name='transform'/>
      <parameter type-id='7408d286' name='x'/>
      <parameter type-id='b59d7dce' name='x_stride'/>
      <parameter type-id='7408d286' name='y'/>
      <parameter type-id='b59d7dce' name='y_stride'/>
      <parameter type-id='7408d286' name='z'/>
      <parameter type-id='b59d7dce' name='z_stride'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='d78b8558' name='counts'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/pollable.c' language='LANG_C11'>
    <function-decl name='gpuimg_fd' mangled-name='gpuimg_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_fd@@GPUIMG_0.1'>
      <parameter type-id='14575470' name='client'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/subscribe.c' language='LANG_C11'>
    <class-decl name='gpuimg_subscriber_options' size-in-bits='384' is-struct='yes' visibility='default' id='3b057886'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='socket' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='wait_ms' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='timeout_ms' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='spin_us' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='gpuimg_subscriber' type-id='d65b35f7' id='1f821894'/>
    <qualified-type-def type-id='3b057886' const='yes' id='ca7f7ed9'/>
    <pointer-type-def type-id='ca7f7ed9' size-in-bits='64' id='b9b4d889'/>
    <pointer-type-def type-id='1f821894' size-in-bits='64' id='d02dca0f'/>
    <pointer-type-def type-id='d02dca0f' size-in-bits='64' id='dd15383f'/>
    <class-decl name='gpuimg_subscriber' is-struct='yes' visibility='default' is-declaration-only='yes' id='d65b35f7'/>
    <function-decl name='gpuimg_subscribe' mangled-name='gpuimg_subscribe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_subscribe@@GPUIMG_0.2'>
      <parameter type-id='b9b4d889' name='options'/>
      <parameter type-id='dd15383f' name='subscriber'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_unsubscribe' mangled-name='gpuimg_unsubscribe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_unsubscribe@@GPUIMG_0.2'>
      <parameter type-id='d02dca0f' name='subscriber'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='client/lib/subscriber.c' language='LANG_C11'>
    <class-decl name='gpuimg_frame' size-in-bits='512' is-struct='yes' visibility='default' id='359bf1ca'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='number' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='missed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='tag' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='submitted' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='finished' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='1f821894' const='yes' id='75b1fe04'/>
    <pointer-type-def type-id='75b1fe04' size-in-bits='64' id='7533226a'/>
    <pointer-type-def type-id='359bf1ca' size-in-bits='64' id='f0ecfbf8'/>
    <function-decl name='gpuimg_subscriber_read' mangled-name='gpuimg_subscriber_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_subscriber_read@@GPUIMG_0.2'>
      <parameter type-id='d02dca0f' name='subscriber'/>
      <parameter type-id='eaa32e2f' name='to'/>
      <parameter type-id='9c313c2d' name='bytes'/>
      <parameter type-id='f0ecfbf8' name='frame'/>
      <parameter type-id='95e97e5e' name='timeout_ms'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_subscriber_peek' mangled-name='gpuimg_subscriber_peek' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_subscriber_peek@@GPUIMG_0.2'>
      <parameter type-id='d02dca0f' name='subscriber'/>
      <parameter type-id='f0ecfbf8' name='frame'/>
      <parameter type-id='95e97e5e' name='timeout_ms'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_subscriber_check' mangled-name='gpuimg_subscriber_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_subscriber_check@@GPUIMG_0.2'>
      <parameter type-id='7533226a' name='subscriber'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='gpuimg_subscriber_describe' mangled-name='gpuimg_subscriber_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='gpuimg_subscriber_describe@@GPUIMG_0.2'>
      <parameter type-id='7533226a' name='subscriber'/>
      <parameter type-id='65d7149d' name='info'/>
      <parameter type-id='606ea993' name='layout'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
