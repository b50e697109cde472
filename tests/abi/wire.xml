<abi-corpus version='2.1'>
  <elf-variable-symbols>
    <elf-symbol name='channel_header' size='256' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='channel_record' size='64' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='chunk_header' size='16' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='public_enums' size='32' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='wire' size='3712' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='tests/abi/wire.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='e7f43f72' size-in-bits='1024' id='4cb10997'>
      <subrange length='16' type-id='f0981eeb' id='848d0938'/>
    </array-type-def>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='8160' id='b54257c4'>
      <subrange length='1020' type-id='f0981eeb' id='c5fb4c9c'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='192' id='6653bb13'>
      <subrange length='24' type-id='f0981eeb' id='fdd3342b'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='2048' id='d1617432'>
      <subrange length='256' type-id='f0981eeb' id='36e5b9fa'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='512' id='59daf3ef'>
      <subrange length='64' type-id='f0981eeb' id='b10be967'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <array-type-def dimensions='1' type-id='a0eb0f08' size-in-bits='2048' id='73f3deab'>
      <subrange length='32' type-id='f0981eeb' id='ae5bde82'/>
    </array-type-def>
    <enum-decl name='feature' id='b605882e'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='FEATURE_BADPIXELS_BAYER' value='1'/>
      <enumerator name='FEATURE_INTERLEAVED_OUTPUTS' value='2'/>
      <enumerator name='FEATURE_VALUES' value='4'/>
      <enumerator name='FEATURE_JOB_ORDER' value='8'/>
      <enumerator name='FEATURE_INTERLEAVED_FRAMES' value='16'/>
      <enumerator name='FEATURE_JOB_INPUTS' value='32'/>
      <enumerator name='FEATURE_F16' value='64'/>
      <enumerator name='FEATURE_MORE_PACKINGS' value='128'/>
      <enumerator name='FEATURE_NAN' value='256'/>
      <enumerator name='FEATURE_RESIZE_FIT' value='512'/>
      <enumerator name='FEATURE_CHUNKS' value='1024'/>
      <enumerator name='FEATURE_ANY_PROBE' value='2048'/>
      <enumerator name='FEATURE_CHANNELS' value='4096'/>
    </enum-decl>
    <enum-decl name='geo_key' id='4ac4edbd'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GEO_A' value='0'/>
      <enumerator name='GEO_ES' value='1'/>
      <enumerator name='GEO_R_AREA' value='2'/>
      <enumerator name='GEO_R_VOLUME' value='3'/>
      <enumerator name='GEO_R_MEAN' value='4'/>
      <enumerator name='GEO_R_GEOMETRIC' value='5'/>
      <enumerator name='GEO_R_HARMONIC' value='6'/>
      <enumerator name='GEO_R_LAT_MEAN' value='7'/>
      <enumerator name='GEO_R_LAT_GEOMETRIC' value='8'/>
      <enumerator name='GEO_R_CONFORMAL' value='9'/>
      <enumerator name='GEO_LON_0' value='10'/>
      <enumerator name='GEO_LAT_0' value='11'/>
      <enumerator name='GEO_X_0' value='12'/>
      <enumerator name='GEO_Y_0' value='13'/>
      <enumerator name='GEO_Z_0' value='14'/>
      <enumerator name='GEO_K_0' value='15'/>
      <enumerator name='GEO_PM' value='16'/>
      <enumerator name='GEO_OVER' value='17'/>
      <enumerator name='GEO_GEOC' value='18'/>
      <enumerator name='GEO_LON_WRAP' value='19'/>
      <enumerator name='GEO_TO_METER' value='20'/>
      <enumerator name='GEO_VTO_METER' value='21'/>
      <enumerator name='GEO_TOWGS84' value='22'/>
      <enumerator name='GEO_LAT_1' value='23'/>
      <enumerator name='GEO_LAT_2' value='24'/>
      <enumerator name='GEO_LAT_TS' value='25'/>
      <enumerator name='GEO_LON_1' value='26'/>
      <enumerator name='GEO_LON_2' value='27'/>
      <enumerator name='GEO_LONC' value='28'/>
      <enumerator name='GEO_ALPHA' value='29'/>
      <enumerator name='GEO_GAMMA' value='30'/>
      <enumerator name='GEO_NO_UOFF' value='31'/>
      <enumerator name='GEO_NO_ROT' value='32'/>
      <enumerator name='GEO_ZONE' value='33'/>
      <enumerator name='GEO_SOUTH' value='34'/>
      <enumerator name='GEO_APPROX' value='35'/>
      <enumerator name='GEO_HYPERBOLIC' value='36'/>
      <enumerator name='GEO_GUAM' value='37'/>
      <enumerator name='GEO_CZECH' value='38'/>
      <enumerator name='GEO_H_0' value='39'/>
      <enumerator name='GEO_DX' value='40'/>
      <enumerator name='GEO_DY' value='41'/>
      <enumerator name='GEO_DZ' value='42'/>
      <enumerator name='GEO_RX' value='43'/>
      <enumerator name='GEO_RY' value='44'/>
      <enumerator name='GEO_RZ' value='45'/>
      <enumerator name='GEO_S' value='46'/>
      <enumerator name='GEO_THETA' value='47'/>
      <enumerator name='GEO_PX' value='48'/>
      <enumerator name='GEO_PY' value='49'/>
      <enumerator name='GEO_PZ' value='50'/>
      <enumerator name='GEO_EXACT' value='51'/>
      <enumerator name='GEO_POSITION_VECTOR' value='52'/>
      <enumerator name='GEO_DLON' value='53'/>
      <enumerator name='GEO_DLAT' value='54'/>
      <enumerator name='GEO_DH' value='55'/>
      <enumerator name='GEO_V_1' value='56'/>
      <enumerator name='GEO_V_2' value='57'/>
      <enumerator name='GEO_V_3' value='58'/>
      <enumerator name='GEO_ORDER_1' value='59'/>
      <enumerator name='GEO_ORDER_2' value='60'/>
      <enumerator name='GEO_ORDER_3' value='61'/>
      <enumerator name='GEO_KEY_COUNT' value='62'/>
    </enum-decl>
    <enum-decl name='geo_method' id='86b3b38b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GEO_NOOP' value='0'/>
      <enumerator name='GEO_AXISSWAP' value='1'/>
      <enumerator name='GEO_UNITCONVERT' value='2'/>
      <enumerator name='GEO_PUSH' value='3'/>
      <enumerator name='GEO_POP' value='4'/>
      <enumerator name='GEO_HELMERT' value='5'/>
      <enumerator name='GEO_MOLOBADEKAS' value='6'/>
      <enumerator name='GEO_LONGLAT' value='7'/>
      <enumerator name='GEO_GEOGOFFSET' value='8'/>
      <enumerator name='GEO_CART' value='9'/>
      <enumerator name='GEO_TMERC' value='10'/>
      <enumerator name='GEO_UTM' value='11'/>
      <enumerator name='GEO_LCC' value='12'/>
      <enumerator name='GEO_AEA' value='13'/>
      <enumerator name='GEO_STERE' value='14'/>
      <enumerator name='GEO_UPS' value='15'/>
      <enumerator name='GEO_STEREA' value='16'/>
      <enumerator name='GEO_OMERC' value='17'/>
      <enumerator name='GEO_SOMERC' value='18'/>
      <enumerator name='GEO_CASS' value='19'/>
      <enumerator name='GEO_LAEA' value='20'/>
      <enumerator name='GEO_MERC' value='21'/>
      <enumerator name='GEO_WEBMERC' value='22'/>
      <enumerator name='GEO_AEQD' value='23'/>
      <enumerator name='GEO_KROVAK' value='24'/>
      <enumerator name='GEO_COL_URBAN' value='25'/>
      <enumerator name='GEO_POLY' value='26'/>
      <enumerator name='GEO_EQC' value='27'/>
      <enumerator name='GEO_CEA' value='28'/>
      <enumerator name='GEO_METHOD_COUNT' value='29'/>
    </enum-decl>
    <enum-decl name='gpuimg_argument_flag' id='f04e8f34'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_ARGUMENT_IS_GIVEN' value='1'/>
      <enumerator name='GPUIMG_ARGUMENT_IS_LIST' value='2'/>
      <enumerator name='GPUIMG_ARGUMENT_VARIES' value='4'/>
    </enum-decl>
    <enum-decl name='gpuimg_argument_kind' id='ca492fac'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_ARGUMENT_INTEGER' value='1'/>
      <enumerator name='GPUIMG_ARGUMENT_REAL' value='2'/>
      <enumerator name='GPUIMG_ARGUMENT_CHOICE' value='3'/>
      <enumerator name='GPUIMG_ARGUMENT_TABLE' value='4'/>
      <enumerator name='GPUIMG_ARGUMENT_TEXT' value='5'/>
    </enum-decl>
    <enum-decl name='gpuimg_axes_flag' id='c37e1bf2'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_AXES_EAST_FIRST' value='1'/>
      <enumerator name='GPUIMG_AXES_NORTH_FIRST' value='2'/>
      <enumerator name='GPUIMG_AXES_XY_SWAPS' value='4'/>
      <enumerator name='GPUIMG_AXES_ANGLES' value='8'/>
      <enumerator name='GPUIMG_AXES_X_IS_NORTH' value='16'/>
      <enumerator name='GPUIMG_AXES_GEOCENTRIC' value='32'/>
    </enum-decl>
    <enum-decl name='gpuimg_channel_flag' id='23906414'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_CHANNEL_PUBLIC' value='1'/>
    </enum-decl>
    <enum-decl name='gpuimg_error' id='34ce1900'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_OK' value='0'/>
      <enumerator name='GPUIMG_ERR_INVALID' value='-1'/>
      <enumerator name='GPUIMG_ERR_CHAIN' value='-2'/>
      <enumerator name='GPUIMG_ERR_REFUSED' value='-3'/>
      <enumerator name='GPUIMG_ERR_LIMIT' value='-4'/>
      <enumerator name='GPUIMG_ERR_NO_MEMORY' value='-5'/>
      <enumerator name='GPUIMG_ERR_SYSTEM' value='-6'/>
      <enumerator name='GPUIMG_ERR_NO_DAEMON' value='-7'/>
      <enumerator name='GPUIMG_ERR_DISCONNECTED' value='-8'/>
      <enumerator name='GPUIMG_ERR_PROTOCOL' value='-9'/>
      <enumerator name='GPUIMG_ERR_DENIED' value='-10'/>
      <enumerator name='GPUIMG_ERR_TIMEOUT' value='-11'/>
      <enumerator name='GPUIMG_ERR_FULL' value='-12'/>
      <enumerator name='GPUIMG_ERR_IDLE' value='-13'/>
      <enumerator name='GPUIMG_ERR_BUSY' value='-14'/>
      <enumerator name='GPUIMG_ERR_EXPIRED' value='-15'/>
      <enumerator name='GPUIMG_ERR_CANCELLED' value='-16'/>
      <enumerator name='GPUIMG_ERR_DEVICE' value='-17'/>
      <enumerator name='GPUIMG_ERR_FORKED' value='-18'/>
      <enumerator name='GPUIMG_ERR_VALUE' value='-19'/>
      <enumerator name='GPUIMG_ERR_DEPENDENCY' value='-20'/>
      <enumerator name='GPUIMG_ERR_DATA' value='-21'/>
      <enumerator name='GPUIMG_ERR_NO_CHANNEL' value='-22'/>
      <enumerator name='GPUIMG_ERR_ENDED' value='-23'/>
      <enumerator name='GPUIMG_ERR_ABANDONED' value='-24'/>
      <enumerator name='GPUIMG_ERR_OVERWRITTEN' value='-25'/>
    </enum-decl>
    <enum-decl name='gpuimg_heights' id='451775ca'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_HEIGHTS_ALIKE' value='0'/>
      <enumerator name='GPUIMG_HEIGHTS_CONVERTED' value='1'/>
      <enumerator name='GPUIMG_HEIGHTS_NEED_GRID' value='2'/>
      <enumerator name='GPUIMG_HEIGHTS_NEED_3D' value='3'/>
    </enum-decl>
    <enum-decl name='gpuimg_priority' id='cb104eda'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_PRIORITY_LOW' value='-1'/>
      <enumerator name='GPUIMG_PRIORITY_NORMAL' value='0'/>
      <enumerator name='GPUIMG_PRIORITY_HIGH' value='1'/>
    </enum-decl>
    <enum-decl name='gpuimg_reference_kind' id='4d5f1046'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_REFERENCE_TABLE' value='1'/>
      <enumerator name='GPUIMG_REFERENCE_VALUE' value='2'/>
    </enum-decl>
    <enum-decl name='gpuimg_subscriber_flag' id='7f1c9087'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_SUBSCRIBER_LATEST' value='1'/>
    </enum-decl>
    <enum-decl name='gpuimg_table_flag' id='8f8f0051'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_TABLE_JOB_INPUT' value='1'/>
    </enum-decl>
    <enum-decl name='gpuimg_type' id='fe215166'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='GPUIMG_U8' value='1'/>
      <enumerator name='GPUIMG_I8' value='2'/>
      <enumerator name='GPUIMG_U16' value='3'/>
      <enumerator name='GPUIMG_I16' value='4'/>
      <enumerator name='GPUIMG_U32' value='5'/>
      <enumerator name='GPUIMG_I32' value='6'/>
      <enumerator name='GPUIMG_F32' value='7'/>
      <enumerator name='GPUIMG_F64' value='8'/>
      <enumerator name='GPUIMG_F16' value='32'/>
      <enumerator name='GPUIMG_MONO10P' value='64'/>
      <enumerator name='GPUIMG_MONO12P' value='65'/>
      <enumerator name='GPUIMG_MONO12PACKED' value='66'/>
      <enumerator name='GPUIMG_MONO14P' value='67'/>
      <enumerator name='GPUIMG_MONO10PACKED' value='68'/>
      <enumerator name='GPUIMG_MIPI_RAW10' value='69'/>
      <enumerator name='GPUIMG_MIPI_RAW12' value='70'/>
    </enum-decl>
    <enum-decl name='request_type' id='4a0b195a'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='REQUEST_HELLO' value='1'/>
      <enumerator name='REQUEST_BUFFER_ADD' value='2'/>
      <enumerator name='REQUEST_BUFFER_REMOVE' value='3'/>
      <enumerator name='REQUEST_PLAN_ADD' value='4'/>
      <enumerator name='REQUEST_PLAN_REMOVE' value='5'/>
      <enumerator name='REQUEST_STATUS' value='6'/>
      <enumerator name='REQUEST_DEVICE_BUFFER_ADD' value='7'/>
      <enumerator name='REQUEST_CHANNEL_ADD' value='8'/>
      <enumerator name='REQUEST_SUBSCRIBE' value='9'/>
    </enum-decl>
    <enum-decl name='wire_constant' id='275dc1c6'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='WIRE_MAGIC' value='1735223655'/>
      <enumerator name='WIRE_VERSION' value='1'/>
      <enumerator name='WIRE_REQUEST_MIN_BYTES' value='96'/>
      <enumerator name='WIRE_JOB_ISOLATE' value='1'/>
      <enumerator name='WIRE_JOB_REPEAT_INPUT' value='2'/>
      <enumerator name='WIRE_INPUT_ONE_FRAME' value='1'/>
      <enumerator name='WIRE_PLACE_INPUT' value='0'/>
      <enumerator name='WIRE_PLACE_STATE_IN' value='1'/>
      <enumerator name='WIRE_PLACE_STATE_OUT' value='2'/>
      <enumerator name='WIRE_PLACE_OUTPUT' value='3'/>
      <enumerator name='WIRE_WAKE_SEMAPHORE' value='1'/>
      <enumerator name='WIRE_WAKE_BELL' value='2'/>
      <enumerator name='WIRE_TABLE_ALIGNMENT' value='64'/>
      <enumerator name='WIRE_GPU_MEMORY_GRAIN' value='2097152'/>
      <enumerator name='WIRE_GEO_WRAP_AXIS' value='0'/>
      <enumerator name='WIRE_GEO_FALLBACK' value='1'/>
      <enumerator name='WIRE_GEO_ROUTE_COUNT' value='2'/>
      <enumerator name='WIRE_GEO_CANDIDATE_COUNT' value='3'/>
      <enumerator name='WIRE_GEO_HEADER_SIZE' value='4'/>
      <enumerator name='WIRE_GEO_WORD_BITS' value='32'/>
      <enumerator name='WIRE_CHANNEL_MAGIC' value='1851877475'/>
      <enumerator name='WIRE_CHANNEL_VERSION' value='1'/>
      <enumerator name='WIRE_CHANNEL_PUBLIC' value='1'/>
      <enumerator name='WIRE_CHANNEL_RESTORED' value='2'/>
      <enumerator name='WIRE_FIRST_PLACE_ALIGNMENT' value='4096'/>
      <enumerator name='WIRE_PLACE_ALIGNMENT' value='256'/>
    </enum-decl>
    <array-type-def dimensions='1' type-id='77ebbd9f' size-in-bits='512' id='150eaa87'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <array-type-def dimensions='1' type-id='fd816dc0' size-in-bits='1792' id='573d0e85'>
      <subrange length='7' type-id='f0981eeb' id='16fc326e'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='ad181ad7' size-in-bits='1536' id='ec38288f'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <class-decl name='blueprint_header' size-in-bits='448' is-struct='yes' visibility='default' id='c858d790'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='op_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='table_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='value_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='variable_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='input' type-id='14a90457' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='channel_format' size-in-bits='1024' is-struct='yes' visibility='default' id='eaccc136'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='magic' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='version' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='frames' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='compressed' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='layout' type-id='14a90457' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='created' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='reserved' type-id='c5d13f42' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='channel_header' size-in-bits='2048' is-struct='yes' visibility='default' id='d725562c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='format' type-id='eaccc136' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='reserved' type-id='c5d13f42' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='channel_record' size-in-bits='512' is-struct='yes' visibility='default' id='79ae19e8'>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='reserved' type-id='85c64d26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='daemon_load' size-in-bits='64' is-struct='yes' visibility='default' id='c050f116'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='busy_percent' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='clients' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='error' size-in-bits='8192' is-struct='yes' visibility='default' id='3ad2f819'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='code' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='b54257c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpu_id' size-in-bits='128' is-struct='yes' visibility='default' id='90a7c8eb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='uuid' type-id='fa9986a5' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='gpuimg_chunk_header' size-in-bits='128' is-struct='yes' visibility='default' id='3e57c572'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='reserved' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='input_place' size-in-bits='128' is-struct='yes' visibility='default' id='77ebbd9f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='buffer' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='job_entry' size-in-bits='2496' is-struct='yes' visibility='default' id='9a84df1f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='plan' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='prior_frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='submitted' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='deadline' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='places' type-id='573d0e85' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='value_rows' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2176'>
        <var-decl name='values_offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='after' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2304'>
        <var-decl name='reserved' type-id='c5bff621' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='job_inputs' size-in-bits='512' is-struct='yes' visibility='default' id='987bdf7c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='each' type-id='150eaa87' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='job_place' size-in-bits='256' is-struct='yes' visibility='default' id='fd816dc0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='buffer' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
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
    <class-decl name='layout' size-in-bits='320' is-struct='yes' visibility='default' id='14a90457'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='channels' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='width' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='height' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='row_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='frame_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='op_descriptor' size-in-bits='1280' is-struct='yes' visibility='default' id='588bb696'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='6653bb13' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='branch' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='varying' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='args' type-id='4cb10997' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='output_summary' size-in-bits='384' is-struct='yes' visibility='default' id='ad181ad7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='layout' type-id='14a90457' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='group' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='plan_summary' size-in-bits='2048' is-struct='yes' visibility='default' id='0a912279'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='input' type-id='14a90457' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='frame_multiple' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='state_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='output_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='chunked' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='outputs' type-id='ec38288f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='public_enums' size-in-bits='256' is-struct='yes' visibility='default' id='728022f9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='argument_kind' type-id='ca492fac' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='argument_flag' type-id='f04e8f34' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='reference_kind' type-id='4d5f1046' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='axes_flag' type-id='c37e1bf2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='heights' type-id='451775ca' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='table_flag' type-id='8f8f0051' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='channel_flag' type-id='23906414' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='subscriber_flag' type-id='7f1c9087' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='reply' size-in-bits='12864' is-struct='yes' visibility='default' id='903f411f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='magic' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='serial' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='error' type-id='3ad2f819' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='8256'>
        <var-decl name='plan' type-id='0a912279' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10304'>
        <var-decl name='load' type-id='c050f116' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10368'>
        <var-decl name='gpu' type-id='90a7c8eb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10496'>
        <var-decl name='features' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='10560'>
        <var-decl name='variable_groups' type-id='c830a673' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='12608'>
        <var-decl name='input_groups' type-id='85c64d26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='request' size-in-bits='2944' is-struct='yes' visibility='default' id='ceee71ca'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='magic' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='version' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='48'>
        <var-decl name='type' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='serial' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='id' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='priority' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='name' type-id='59daf3ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='features' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='chain' type-id='d1617432' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ring_annex' size-in-bits='4096' is-struct='yes' visibility='default' id='103d5e4a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='numbers' type-id='73f3deab' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='reason' type-id='d1617432' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ring_completion' size-in-bits='512' is-struct='yes' visibility='default' id='6f5c1b1a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='status' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='started' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='finished' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='failed_frame' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='more_reserved' type-id='85c64d26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ring_header' size-in-bits='2560' is-struct='yes' visibility='default' id='81d33a01'/>
    <class-decl name='ring_submission' size-in-bits='2560' is-struct='yes' visibility='default' id='4321b638'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='job' type-id='9a84df1f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='table_descriptor' size-in-bits='960' is-struct='yes' visibility='default' id='5eaa5129'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='59daf3ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='layout' type-id='14a90457' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='frames' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='variable_descriptor' size-in-bits='576' is-struct='yes' visibility='default' id='1ae1e63b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='59daf3ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='width' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='wire' size-in-bits='29696' is-struct='yes' visibility='default' id='668d5cb0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='constant' type-id='275dc1c6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='error' type-id='34ce1900' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='fe215166' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='priority' type-id='cb104eda' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='feature' type-id='b605882e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='request_type' type-id='4a0b195a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='request' type-id='ceee71ca' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3136'>
        <var-decl name='reply' type-id='903f411f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16000'>
        <var-decl name='blueprint_header' type-id='c858d790' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16448'>
        <var-decl name='op' type-id='588bb696' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='17728'>
        <var-decl name='table' type-id='5eaa5129' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='18688'>
        <var-decl name='variable' type-id='1ae1e63b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='19264'>
        <var-decl name='geo_key' type-id='4ac4edbd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='19296'>
        <var-decl name='geo_method' type-id='86b3b38b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='19456'>
        <var-decl name='ring_header' type-id='81d33a01' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='22016'>
        <var-decl name='submission' type-id='4321b638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='24576'>
        <var-decl name='completion' type-id='6f5c1b1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='25088'>
        <var-decl name='annex' type-id='103d5e4a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='29184'>
        <var-decl name='inputs' type-id='987bdf7c' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='__anonymous_struct__' size-in-bits='64' is-struct='yes' is-anonymous='yes' visibility='default' id='e7f43f72'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='first' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='count' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__uint16_t' type-id='f0981eec' id='253c2d2a'/>
    <typedef-decl name='__uint32_t' type-id='f0981eed' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='uint16_t' type-id='253c2d2a' id='149c6638'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='2048' id='c830a673'>
      <subrange length='32' type-id='f0981eeb' id='ae5bde82'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='192' id='c5bff621'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='256' id='85c64d26'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='512' id='c5d13f42'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='128' id='fa9986a5'>
      <subrange length='16' type-id='f0981eeb' id='848d0938'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eed'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eec'/>
    <var-decl name='wire' type-id='668d5cb0' mangled-name='wire' visibility='default' elf-symbol-id='wire'/>
    <var-decl name='chunk_header' type-id='3e57c572' mangled-name='chunk_header' visibility='default' elf-symbol-id='chunk_header'/>
    <var-decl name='channel_header' type-id='d725562c' mangled-name='channel_header' visibility='default' elf-symbol-id='channel_header'/>
    <var-decl name='channel_record' type-id='79ae19e8' mangled-name='channel_record' visibility='default' elf-symbol-id='channel_record'/>
    <var-decl name='public_enums' type-id='728022f9' mangled-name='public_enums' visibility='default' elf-symbol-id='public_enums'/>
  </abi-instr>
</abi-corpus>
