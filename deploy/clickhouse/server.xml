<clickhouse>
    <logger>
        <level>warning</level>
        <console>true</console>
    </logger>
    <send_crash_reports>
        <enabled>false</enabled>
    </send_crash_reports>
    <!-- users.xml rests on these. -->
    <access_control_improvements>
        <settings_constraints_replace_previous>true</settings_constraints_replace_previous>
        <table_engines_require_grant>false</table_engines_require_grant>
    </access_control_improvements>
    <!-- The judge asks many small questions each second, and these logs of them have no retention. -->
    <query_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <text_log remove="remove"/>
    <trace_log remove="remove"/>
    <part_log remove="remove"/>
</clickhouse>
